"""Carrying out an erasure. docs/guides/erasure.md says what is promised."""
