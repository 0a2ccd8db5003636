"""Backends answer requests. `engine/scheduler.py` chooses them and puts them together."""
