"""Text to vectors. This room needs only torch and transformers, so it runs on any GPU host."""
