"""Synedrix: durable, governed work for AI agents and ordinary code."""
