"""The platforms' own JSON objects. `objects.LAYOUTS` lists them."""
