"""A module for each platform: its own JSON objects, and what gives its posts away in a table."""
