"""Prefect tasks, one file a stage, each around a plain function of `tagdrift.jobs`."""
