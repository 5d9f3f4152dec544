"""All SQL, and the tenant-scoped transaction."""
