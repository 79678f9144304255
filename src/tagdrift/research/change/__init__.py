"""Which words and hashtags changed meaning, and when."""
