"""Passing events on."""
