"""`suggest` and `tagdrift.open`: hashtags from the latest built weeks."""
