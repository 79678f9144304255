"""Erasing and hiding posts. docs/erasure.md says what is promised."""
