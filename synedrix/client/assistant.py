"""An MCP server over a `Client`. It has no tool that approves, rejects, edits, resolves or changes policy."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from synedrix.client.calls import Client
from synedrix.domain.errors import SynedrixError
from synedrix.domain.records import GoalView
from synedrix.domain.values import Json, to_text
from synedrix.domain.values.documents import Document, read_document
from synedrix.sources import configured_limits

_INSTRUCTIONS = """Synedrix runs a plan as a governed goal. A plan is YAML or JSON:
purpose: TEXT
tasks:
  - {task_id: a, required_capability: CAPABILITY, input_payload: {KEY: VALUE}}
  - {task_id: b, required_capability: CAPABILITY, input_payload: {KEY: {$from: a.result.FIELD}}, requires: [a]}
output: {$from: b.result}
A suspended goal waits for a person. You cannot approve: tell the user which requests are open."""
_Tool = Callable[..., Awaitable[Json]]


def _document(plan: str) -> Document:
    """From text, never from a path: an assistant must not read this machine's files through us."""
    return read_document(plan.encode(errors="replace"), "yaml", configured_limits())


def _summary(goal: GoalView) -> Json:
    tasks = [{"task_id": t.task_id, "status": t.status, "reason": t.reason, "result": t.result} for t in goal.tasks]
    requests = [
        {"approval_id": a.approval_id, "capability": a.required_capability, "input": a.input, "reasons": a.reasons}
        for a in goal.approvals
        if a.status == "pending"
    ]
    standing = {"goal_id": goal.goal_id, "status": goal.status, "output": goal.output}
    return {**standing, "tasks": tasks, "waiting_for_a_person": requests, "warnings": goal.warnings}


def server_for(client: Client) -> MCPServer:
    server = MCPServer("synedrix", instructions=_INSTRUCTIONS, log_level="WARNING")

    def tool(read_only: bool = True) -> Callable[[_Tool], None]:
        def add(function: _Tool) -> None:
            @functools.wraps(function)
            async def answer(**arguments: Any) -> str:
                try:
                    return to_text(await function(**arguments))
                except SynedrixError as refusal:
                    raise ToolError(to_text({"errors": refusal.errors})) from None

            server.add_tool(answer, annotations=ToolAnnotations(read_only_hint=read_only), structured_output=False)

        return add

    @tool()
    async def list_capabilities() -> Json:
        """What a plan's tasks can do, with each one's side-effect class and contracts."""
        shown = {"capability", "description", "side_effect_class", "available", "input_schema", "output_schema"}
        return [executor.model_dump(include=shown) for executor in await client.executors()]

    @tool()
    async def validate_plan(plan: str) -> Json:
        """Check the text of a plan, and start nothing."""
        return await client.validate(_document(plan))

    @tool(read_only=False)
    async def submit_goal(plan: str, idempotency_key: str | None = None) -> Json:
        """Start a goal from the text of a plan. The same idempotency_key again starts no second goal."""
        return _summary(await client.submit(_document(plan), idempotency_key=idempotency_key))

    @tool()
    async def get_goal(goal_id: str, wait_seconds: float = 0) -> Json:
        """A goal's status, results and open requests, after up to 50 seconds for it to stop being active."""
        with suppress(TimeoutError):
            await asyncio.wait_for(client.wait(goal_id), min(wait_seconds, 50))
        return _summary(await client.goal(goal_id))

    @tool()
    async def list_goals() -> Json:
        """The newest goals."""
        return (await client.goals()).items

    @tool()
    async def why(goal_id: str, task_id: str) -> Json:
        """Why a task is not running."""
        return await client.why(goal_id, task_id)

    return server
