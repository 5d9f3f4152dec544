"""The web console: pages rendered on the server, over the same services and role checks as the API."""
