"""Testing your own executors and plans. Every pytest run imports this, so it stays cheap to import."""

from typing import TYPE_CHECKING, Any
from uuid import uuid4

from synedrix.testing.script import Answer, Cancel, Compensate, Decide, Resolve, Send, Skip

if TYPE_CHECKING:
    from synedrix.sdk.context import Context
    from synedrix.testing.models import ScriptedModel, ToolCall

__all__ = [
    "Answer",
    "Cancel",
    "Compensate",
    "Decide",
    "Resolve",
    "ScriptedModel",
    "Send",
    "Skip",
    "ToolCall",
    "make_context",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'synedrix.testing' has no attribute {name!r}")
        from synedrix.testing import models

        return getattr(models, name)


def make_context(**fields: Any) -> "Context":
    """A `Context` for calling an executor directly. Each has an idempotency key of its own, unless one is given."""
    from synedrix.sdk.context import Context

    defaults: dict[str, Any] = {
        "tenant_id": "test",
        "task_id": "task",
        **{name: uuid4().hex for name in ("goal_id", "correlation_id", "idempotency_key")},
    }
    return Context(**defaults | fields)
