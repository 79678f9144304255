"""Which words and hashtags changed meaning from one period to another."""
