"""Every method that suggests hashtags. `registry` lists them."""
