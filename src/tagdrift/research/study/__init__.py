"""Comparing methods over time, in the paper's three settings."""
