"""The scorers of changed meaning that only `change` uses."""
