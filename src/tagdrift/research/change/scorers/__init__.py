"""The ways to score a change of meaning."""
