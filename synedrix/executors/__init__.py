"""Declaring executors, and running one call of one."""
