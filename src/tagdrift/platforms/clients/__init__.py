"""A client for each platform's API."""
