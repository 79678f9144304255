"""The workspace on disk: artifact stores, manifests, checksums, locks and the DuckDB catalog."""
