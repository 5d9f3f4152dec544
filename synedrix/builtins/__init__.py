"""The `core.*` capabilities, which every worker offers."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from synedrix.builtins import insights, memory, waits
from synedrix.domain.plans.plan import GROUP
from synedrix.domain.registry.catalog import SUB_GOAL, UNDO_SUB_GOAL
from synedrix.sdk.answers import TaskError
from synedrix.sdk.bindings import ExecutorOptions
from synedrix.sdk.context import Context
from synedrix.sdk.signatures import CONTEXT_KEY, Signature
from synedrix.sdk.sub_goals import run_group, run_sub_goal, undo_sub_goal

if TYPE_CHECKING:
    from synedrix.sdk.app import App


async def echo(**input: Any) -> Any:
    """Returns its input."""
    return input


async def sleep(seconds: waits.Seconds) -> Any:
    """Keeps a worker busy for a while."""
    await asyncio.sleep(seconds)
    return {}


async def fail(
    ctx: Context, message: str = "failed on purpose", times: Annotated[int, Field(ge=0)] | None = None
) -> Any:
    """Fails, or with `times`, fails that many attempts and then succeeds."""
    if times is None or ctx.attempt <= times:
        raise TaskError("executor_error", message, retryable=True)
    return {}


async def goal(ctx: Context, recipe: str, input: dict[str, Any] | None = None, version: str | None = None) -> Any:
    """Runs a recipe as a sub-goal, and returns its output."""
    return await run_sub_goal(ctx, recipe, version, input or {})


async def group(**input: Any) -> Any:
    """Runs a task's own tasks as a sub-goal, and returns its output."""
    return await run_group(input[CONTEXT_KEY])


def add_to(core: "App") -> None:
    core.function("core.echo", inline=True)(echo)
    for function in (sleep, fail):
        core.function(f"core.{function.__name__}")(function)
    core._declare("workflow", ExecutorOptions(capability=SUB_GOAL), goal)
    core._declare("workflow", ExecutorOptions(capability=GROUP), group, Signature.between({"type": "object"}, None))
    core._declare("workflow", ExecutorOptions(capability=UNDO_SUB_GOAL), undo_sub_goal)
    waits.add_to(core)
    memory.add_to(core)
    insights.add_to(core)
