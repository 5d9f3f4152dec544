"""The asynchronous client of the HTTP API."""

from synedrix.client.calls import Client

__all__ = ["Client"]
