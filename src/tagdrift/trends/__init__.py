"""Which hashtags rose, fell or moved, and the distances that research shares."""
