"""Redis. Losing it makes things slower, never wrong."""
