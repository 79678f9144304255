"""Carrying out erasures, and following the platforms' deletions."""
