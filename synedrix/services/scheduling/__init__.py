"""Moving goals along, and looking at them."""
