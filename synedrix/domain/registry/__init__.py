"""The executors on offer, and sealed releases of them."""
