"""Turning requests into goals."""
