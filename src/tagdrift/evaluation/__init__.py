"""How well a method did, and how the hashtags moved under it."""
