"""Many calls: sessions, the runner, backends, and what a job will cost."""
