"""How a built-in executor reaches the store."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from synedrix.domain.errors import Refused
from synedrix.domain.memory import Denied
from synedrix.domain.principals import Principal
from synedrix.domain.work import Lease, Report, Work
from synedrix.executors.answers import Concluded, TaskError
from synedrix.executors.calls import error
from synedrix.executors.context import Context, Revoked
from synedrix.executors.runner import persist
from synedrix.services import insights, reading, sub_goals
from synedrix.services.memory import Memory
from synedrix.services.runtime import Runtime
from synedrix.services.work import StoreControl
from synedrix.store.state import LeaseLost

__all__ = ["as_holder", "as_viewer", "insights", "reading", "sub_goals", "with_memory"]
T = TypeVar("T")


async def as_holder(
    ctx: Context, use: Callable[[StoreControl, Lease, Work], Awaitable[T]], refusal_code: str = ""
) -> T:
    assert ctx._seat and isinstance(ctx._seat.control, StoreControl)
    control, lease, work = ctx._seat.control, ctx._seat.held.lease, ctx._seat.work
    try:
        return await persist(lambda: use(control, lease, work))
    except Refused as refusal:
        raise TaskError(refusal_code or refusal.code, str(refusal)) from None
    except LeaseLost:
        raise Revoked from None


async def as_viewer(ctx: Context, read: Callable[[Runtime, Principal], Awaitable[T]]) -> T:
    """It sees what a viewer of the goal's tenant and Business Instance would."""
    who = Principal(ctx.submitter, ctx.tenant_id, frozenset(["viewer"]), ctx.business_instance_id)
    return await as_holder(ctx, lambda control, lease, work: read(control.rt, who))


async def with_memory(ctx: Context, use: Callable[[Memory], Awaitable[T]]) -> T:
    async def brokered(control: StoreControl, lease: Lease, work: Work) -> T:
        memory = Memory(control, lease, work)
        try:
            return await use(memory)
        except Denied as denial:
            await memory.note_denial(denial)
            raise Concluded(
                Report(status="blocked", errors=[error("memory_denied", str(denial))], no_effect=True)
            ) from None

    return await as_holder(ctx, brokered)
