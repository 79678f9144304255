"""Suggestions from the latest weeks, in Python and over HTTP. Imports no Prefect or MLflow."""
