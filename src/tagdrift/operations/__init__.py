"""Looking after a workspace: sources, backups, repairs, pruning, and the demo."""
