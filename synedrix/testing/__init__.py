"""Testing your own executors and plans. Every pytest run imports this, so it stays cheap to import."""

from typing import TYPE_CHECKING, Any
from uuid import uuid4

if TYPE_CHECKING:
    from synedrix.executors.context import Context

__all__ = ["make_context"]


def make_context(**fields: Any) -> "Context":
    """A `Context` for calling an executor directly. Each has an idempotency key of its own, unless one is given."""
    from synedrix.executors.context import Context

    defaults: dict[str, Any] = {
        "tenant_id": "test",
        "task_id": "task",
        **{name: uuid4().hex for name in ("goal_id", "correlation_id", "idempotency_key")},
    }
    return Context(**defaults | fields)
