"""Hydration: taking the sources' rows in, as the record that every stage starts from."""
