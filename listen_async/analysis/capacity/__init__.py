"""What the requests of `latency` show: how much load a model takes, how fast, at what cost."""
