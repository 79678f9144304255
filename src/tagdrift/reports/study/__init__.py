"""The study's report: findings, tables and figures, all computed from one `Results`."""
