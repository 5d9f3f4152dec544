"""Apps that are written in YAML, and the releases that are made of them."""
