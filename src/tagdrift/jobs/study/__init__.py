"""The comparison of methods over time: its design, its jobs, and the report made of them."""
