"""`latency`: put models under load with real prompts, and time every request."""
