"""Backends answer requests. `engine/session.py` chooses them and puts them together."""
