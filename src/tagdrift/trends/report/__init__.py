"""The report of `tagdrift trends`."""
