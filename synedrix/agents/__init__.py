"""Agents: what `app.agent` takes besides plain values. Importing this does not load LangGraph."""

from synedrix.agents.assistants import assistants
from synedrix.agents.patterns import Consensus, Hierarchical, Iterative, ReflectAndRevise, Role
from synedrix.agents.permissions import Permission

__all__ = ["Consensus", "Hierarchical", "Iterative", "Permission", "ReflectAndRevise", "Role", "assistants"]
