"""Scoring methods: protocols, the one evaluator, its metrics and their intervals."""
