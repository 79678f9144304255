"""The study's tables, figures, findings and page."""
