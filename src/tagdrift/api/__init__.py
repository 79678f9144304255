"""What `tagdrift.build` and `tagdrift.open` do and give."""
