"""Agents: what `app.agent` takes besides plain values. Importing this does not load LangGraph."""

from synedrix.agents.assistants import assistants
from synedrix.sdk.patterns import Consensus, Hierarchical, Iterative, ReflectAndRevise, Role
from synedrix.sdk.permissions import Permission

__all__ = ["Consensus", "Hierarchical", "Iterative", "Permission", "ReflectAndRevise", "Role", "assistants"]
