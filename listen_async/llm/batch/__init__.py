"""Batch APIs, which answer a file of requests within a day and at half the price."""
