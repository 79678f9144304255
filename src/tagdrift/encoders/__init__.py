"""Text to vectors. This package needs only torch and transformers, so it runs on any GPU host."""
