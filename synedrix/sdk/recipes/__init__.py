"""Recipes written as Python functions. Each is run once on symbolic values, and what it calls becomes its plan."""
