"""The workspace on disk: manifests, locks and the DuckDB catalog."""
