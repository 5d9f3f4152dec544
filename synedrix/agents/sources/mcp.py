"""One tool of an MCP server."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import islice
from typing import Any, Literal

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, TextContent, Tool

from synedrix.agents.sources import Endpoint, check_reach, unreachable
from synedrix.domain.contracts import Contract
from synedrix.domain.errors import show_path
from synedrix.domain.limits import MIB
from synedrix.domain.values import encode
from synedrix.executors.answers import TaskError
from synedrix.executors.context import Context
from synedrix.executors.signatures import CONTEXT_KEY, Signature


class McpToolError(Exception):
    """Not a `TaskError`: a server that reports an error has not promised that nothing happened."""


class McpTool:
    protocol: Literal["mcp", "a2a"] = "mcp"

    def __init__(self, place: Endpoint | tuple[list[str], dict[str, str]], name: str) -> None:
        self._place, self._name = place, name
        self.url = place.url if isinstance(place, Endpoint) else None
        self.signature = Signature.between(None, Any)

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        async with AsyncExitStack() as stack:
            server: Any
            if isinstance(self._place, Endpoint):
                # The call's own timeout bounds the wait for an answer.
                http = httpx2.AsyncClient(headers=dict(self._place.headers), timeout=httpx2.Timeout(None, connect=10))
                await stack.enter_async_context(http)
                server = streamable_http_client(self._place.url, http_client=http, max_sse_event_size=16 * MIB)
            else:
                (command, *arguments), env = self._place
                server = StdioServerParameters(command=command, args=arguments, env=env)
            yield await stack.enter_async_context(Client(server))

    async def _find(self, client: Client) -> Tool | None:
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            found = next((tool for tool in page.tools if tool.name == self._name), None)
            if found or not (cursor := page.next_cursor):
                return found

    def _missing(self) -> TaskError:
        return TaskError("unknown_tool", f'the MCP server has no tool "{self._name}"')

    async def describe(self) -> tuple[str, dict[str, Any]]:
        try:
            async with self._connect() as client:
                tool = await self._find(client)
        except Exception as error:
            raise unreachable("the MCP server", error) from None
        if not tool:
            raise self._missing()
        return tool.description or "", tool.input_schema

    async def call(self, /, **input: Any) -> Any:
        ctx: Context = input.pop(CONTEXT_KEY)
        check_reach(ctx, "the MCP server", self.url)
        sent, answer = False, None
        # Nothing is raised inside the client's block, which would wrap it in a group.
        try:
            async with self._connect() as client:
                tool = await self._find(client)
                breaches = list(islice(Contract(tool.input_schema).breaches(input), 5)) if tool else []
                if sent := bool(tool and not breaches):
                    meta: Any = {"idempotency_key": ctx.idempotency_key}
                    arguments = json.loads(encode(input))
                    answer = await client.call_tool(self._name, arguments, meta=meta)
        except Exception as error:
            if not sent:
                raise unreachable("the MCP server", error) from None
            if not answer:
                raise McpToolError("the MCP server gave no answer") from None
        if breaches:
            raise TaskError(
                "input_invalid", "; ".join(f"{show_path(('input', *b.path))}: {b.message}" for b in breaches)
            )
        if not answer:
            raise self._missing()
        return _result_of(answer, ctx)


def _result_of(answer: CallToolResult, ctx: Context) -> Any:
    text = "\n".join(part.text for part in answer.content if isinstance(part, TextContent))
    if not answer.is_error:
        return text if answer.structured_content is None else answer.structured_content
    if ctx._seat and ctx._seat.work.call["side_effect_class"] == "none":
        raise TaskError("tool_error", text)
    raise McpToolError(text)
