"""Prefect flows: order, retries and schedules. No computation."""
