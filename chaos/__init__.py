"""Many goals under seeded faults, and the check that nothing was lost or doubled. `make chaos` runs it."""
