"""The command line. It has to start quickly, so each command imports what it needs when it runs."""

from synedrix.cli.root import main

__all__ = ["main"]
