"""Layers that tell a model when a text was written, and by whom."""
