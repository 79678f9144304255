"""Finding what changed meaning, and keeping the result."""
