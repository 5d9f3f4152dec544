"""The `core.*` capabilities, which every worker offers."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AwareDatetime, Field

from synedrix.builtins import insights, memory
from synedrix.domain.registry.catalog import SUB_GOAL
from synedrix.sdk.answers import TaskError, Wait
from synedrix.sdk.bindings import ExecutorOptions
from synedrix.sdk.context import Context
from synedrix.sdk.sub_goals import run_sub_goal

if TYPE_CHECKING:
    from synedrix.sdk.app import App

Seconds = Annotated[float, Field(ge=0, le=10 * 365 * 86400)]


async def echo(**input: Any) -> Any:
    """Returns its input."""
    return input


async def sleep(seconds: Seconds) -> Any:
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


async def wait(ctx: Context, seconds: Seconds | None = None, until: AwareDatetime | None = None) -> Any:
    """Waits without a worker."""
    if ctx.wait_token is None:
        try:
            pause = Wait(seconds=seconds, until=until)
        except ValueError as error:
            raise TaskError("input_invalid", str(error)) from None
        raise pause
    return {}


async def goal(ctx: Context, recipe: str, input: dict[str, Any] | None = None, version: str | None = None) -> Any:
    """Runs a recipe as a sub-goal, and returns its output."""
    return await run_sub_goal(ctx, recipe, version, input or {})


def add_to(core: "App") -> None:
    core.function("core.echo", inline=True)(echo)
    for function in (sleep, fail, wait):
        core.function(f"core.{function.__name__}")(function)
    core._declare("workflow", ExecutorOptions(capability=SUB_GOAL), goal)
    memory.add_to(core)
    insights.add_to(core)
