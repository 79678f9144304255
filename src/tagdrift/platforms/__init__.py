"""X, Bluesky and Mastodon: clients, look-ups and their budget, and the collector."""
