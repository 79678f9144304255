"""Text to vectors: with torch from a model's own files, or without it from an export of them."""
