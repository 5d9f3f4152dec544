"""The `core.memory.*` capabilities. A model reads these docstrings."""

from typing import Annotated

from pydantic import Field

from synedrix.domain.memory import PROPOSE, RECALL, DurableTier, Recalled, Tier
from synedrix.executors.app import App
from synedrix.executors.context import Context
from synedrix.executors.late import plane

Word = Annotated[str, Field(min_length=1, max_length=200)]


async def recall(
    ctx: Context,
    query: Annotated[str, Field(max_length=2000)] = "",
    tiers: list[Tier] | None = None,
    subject: Word | None = None,
    limit: Annotated[int, Field(ge=1, le=50)] = 5,
) -> list[Recalled]:
    """Search memory for what was learned earlier, best match first. Profile memory needs its subject."""
    return await plane.with_memory(ctx, lambda memory: memory.recall(query, tiers, subject, limit))


async def propose(
    ctx: Context,
    content: Annotated[str, Field(min_length=1, max_length=8000)],
    tier: Tier | None = None,
    subject: Word | None = None,
) -> dict[str, str]:
    """Propose something to remember. Profile memory needs a subject: whom it is about."""
    return {"record_id": await plane.with_memory(ctx, lambda memory: memory.propose(content, tier, subject))}


async def promote(ctx: Context, record_id: Word, tier: DurableTier, subject: Word | None = None) -> dict[str, str]:
    """Move a record to another tier."""
    await plane.with_memory(ctx, lambda memory: memory.promote(record_id, tier, subject))
    return {"record_id": record_id}


async def erase(ctx: Context, record_id: Word) -> dict[str, str]:
    """Erase a record's content for good. A tombstone keeps where it came from."""
    await plane.with_memory(ctx, lambda memory: memory.erase(record_id))
    return {"record_id": record_id}


def add_to(core: App) -> None:
    core.function(RECALL)(recall)
    core.tool(PROPOSE, side_effect_class="low", idempotent=True)(propose)
    core.tool("core.memory.promote", side_effect_class="low", idempotent=True)(promote)
    core.tool("core.memory.erase", side_effect_class="irreversible", idempotent=True)(erase)
