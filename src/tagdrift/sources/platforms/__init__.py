"""Clients of X, Bluesky and Mastodon."""
