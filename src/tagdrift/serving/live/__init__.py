"""Posts that no run has built yet: `tail` reads them as they are saved, and `posts` serves them."""
