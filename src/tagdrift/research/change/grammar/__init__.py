"""Grammatical profiles."""
