"""What agents ask, here and in other systems."""
