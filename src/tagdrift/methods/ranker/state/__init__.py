"""What features are computed from. It grows by appending posts, and is read as of any cutoff."""
