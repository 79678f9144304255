"""A module for each stage. `status` imports them all, so they import data libraries late."""
