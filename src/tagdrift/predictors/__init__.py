"""Methods that suggest hashtags, all of one shape: see `interface`."""
