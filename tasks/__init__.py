"""Prefect tasks: retries, limits, secrets and artifacts around plain functions."""
