"""File formats and platform clients, mapped onto the one post schema."""
