"""`up`, `doctor`, and the HTTP API with its page."""
