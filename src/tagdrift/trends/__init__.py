"""Which hashtags rose, fell or moved, their report, and the distances that research shares."""
