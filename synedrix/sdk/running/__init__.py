"""Running users' code in a worker."""
