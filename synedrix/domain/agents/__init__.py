"""Agents as the control plane sees them."""
