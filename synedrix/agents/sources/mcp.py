"""One tool of an MCP server."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Literal

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import (
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ResourceLink,
    TextContent,
    TextResourceContents,
    Tool,
)

from synedrix.agents.sources import check_reach, left_out, unreachable
from synedrix.domain.errors import escape_text
from synedrix.domain.limits import MIB
from synedrix.domain.values import encode
from synedrix.domain.values.contracts import Contract
from synedrix.sdk.answers import TaskError
from synedrix.sdk.context import Context
from synedrix.sdk.signatures import CONTEXT_KEY, Signature
from synedrix.sdk.sources import Endpoint

_MOST_NAMED = 20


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
                fault = tool and Contract(tool.input_schema).complaint("input", input)
                if sent := bool(tool and not fault):
                    meta: Any = {"idempotency_key": ctx.idempotency_key}
                    arguments = json.loads(encode(input))
                    answer = await client.call_tool(self._name, arguments, meta=meta)
        except Exception as error:
            if not sent:
                raise unreachable("the MCP server", error) from None
            if not answer:
                raise McpToolError("the MCP server gave no answer") from None
        if fault:
            raise TaskError("input_invalid", fault)
        if not answer:
            raise self._missing()
        return _result_of(answer, ctx)


def _named(part: ContentBlock) -> str:
    inner = part.resource if isinstance(part, EmbeddedResource) else part
    return ", ".join(filter(None, (part.type, getattr(inner, "mime_type", None))))


def _as_text(part: ContentBlock) -> str:
    if isinstance(part, TextContent):
        return part.text
    if isinstance(part, ResourceLink):
        return f"[link: {part.name}, {part.uri}]"
    if not isinstance(part, EmbeddedResource):
        return left_out(_named(part))
    if isinstance(part.resource, TextResourceContents):
        return f"[resource: {part.resource.uri}]\n{part.resource.text}"
    return left_out(_named(part), part.resource.uri)


def _result_of(answer: CallToolResult, ctx: Context) -> Any:
    text = "\n".join(map(_as_text, answer.content))
    if not answer.is_error:
        if answer.structured_content is None:
            return text
        # Text repeats the structured content, which has a schema of its own and so no room for the other parts.
        if others := [_named(part) for part in answer.content if not isinstance(part, TextContent)]:
            shown = [escape_text(name, 200) for name in others[:_MOST_NAMED]]
            ctx.emit("mcp.content.omitted", {"count": len(others), "parts": shown})
        return answer.structured_content
    if ctx._host and ctx._host.work.call["side_effect_class"] == "none":
        raise TaskError("tool_error", text)
    raise McpToolError(text)
