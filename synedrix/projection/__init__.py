"""Neo4j. It is fed from the event log, and nothing that runs a goal ever reads it."""
