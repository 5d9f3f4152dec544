from tests.agents.conftest import desk

__all__ = ["desk"]
