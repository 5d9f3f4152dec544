"""What workers offer, and releases."""
