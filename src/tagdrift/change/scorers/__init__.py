"""The ways to score change. Each takes a `Sample`, and gives `Scores`."""
