"""Approvals, policies and keys."""
