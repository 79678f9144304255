"""tagdrift.toml, composed of each component's own options."""
