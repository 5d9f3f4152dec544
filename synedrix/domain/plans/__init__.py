"""From what a user writes or asks for to a validated graph."""
