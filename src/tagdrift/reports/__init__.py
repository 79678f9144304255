"""What every report is made of: quotes, a page, tables as CSV and figures as SVG."""
