"""Logs and spans. They carry ids, statuses and capability names, and never a tenant's values."""
