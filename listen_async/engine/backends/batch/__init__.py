"""The backend of `--batch`, which sends requests through a provider's batch API."""
