"""Delegation to an agent on another platform."""

import asyncio
from typing import Any, Literal
from urllib.parse import urlsplit

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_data_parts
from a2a.types import AgentCard, GetTaskRequest, Message, Part, Role, SendMessageRequest, Task, TaskState
from pydantic import BaseModel, Field

from synedrix.agents.sources import check_reach, left_out, unreachable
from synedrix.sdk.answers import TaskError
from synedrix.sdk.context import Context
from synedrix.sdk.signatures import CONTEXT_KEY, Signature
from synedrix.sdk.sources import Endpoint

_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class Delegation(BaseModel):
    # Text, because A2A's data parts turn integers into doubles.
    message: str = Field(description="The whole request, in words")


class Answer(BaseModel):
    text: str
    data: list[Any]


class DelegationFailed(Exception):
    """Not a `TaskError`: the partner began, and may have done some of the work."""


class A2aPartner:
    protocol: Literal["mcp", "a2a"] = "a2a"

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.url: str | None = endpoint.url
        self.signature = Signature.between(Delegation, Answer)

    def _http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(headers=dict(self._endpoint.headers), timeout=httpx.Timeout(None, connect=10))

    async def _card(self, http: httpx.AsyncClient) -> AgentCard:
        try:
            card = await A2ACardResolver(http, self._endpoint.url).get_agent_card()
        except Exception as error:
            raise unreachable("the A2A agent", error) from None
        # The card could otherwise send the request, and its credentials, anywhere.
        near = [way for way in card.supported_interfaces if urlsplit(way.url)[:2] == urlsplit(self._endpoint.url)[:2]]
        if not near:
            raise TaskError("foreign_address", "the A2A agent's card names only addresses other than the declared one")
        return AgentCard(
            name=card.name, description=card.description, capabilities=card.capabilities, supported_interfaces=near
        )

    async def describe(self) -> tuple[str, dict[str, Any]]:
        async with self._http() as http:
            card = await self._card(http)
        return f"Hand a request to the agent {card.name}. {card.description}", self.signature.input_schema

    async def call(self, /, **input: Any) -> Any:
        ctx: Context = input.pop(CONTEXT_KEY)
        check_reach(ctx, "the A2A agent", self.url)
        message = Message(message_id=ctx.idempotency_key, role=Role.ROLE_USER, parts=[Part(text=input["message"])])
        message.metadata.update({"correlation_id": ctx.correlation_id})
        async with self._http() as http:
            client = await create_client(await self._card(http), ClientConfig(streaming=False, httpx_client=http))
            (first, *_) = [each async for each in client.send_message(SendMessageRequest(message=message))]
            if first.HasField("message"):
                return _answer(list(first.message.parts))
            task = first.task
            while task.status.state in _UNDER_WAY:
                await asyncio.sleep(0.5)
                task = await client.get_task(GetTaskRequest(id=task.id))
        return _ended(task)


def _as_text(part: Part) -> str:
    if part.HasField("url"):
        return f"[link: {', '.join(filter(None, (part.filename, part.url)))}]"
    return left_out("file", part.media_type, part.filename) if part.HasField("raw") else part.text


def _answer(parts: list[Part]) -> Answer:
    text = "\n".join(_as_text(part) for part in parts if not part.HasField("data"))
    return Answer(text=text, data=get_data_parts(parts))


def _ended(task: Task) -> Answer:
    last_word = list(task.status.message.parts)
    if task.status.state == TaskState.TASK_STATE_COMPLETED:
        return _answer([part for artifact in task.artifacts for part in artifact.parts] or last_word)
    if task.status.state == TaskState.TASK_STATE_REJECTED:
        raise TaskError("delegation_rejected", _answer(last_word).text or "the A2A agent declined")
    raise DelegationFailed(f"{TaskState.Name(task.status.state)}: {_answer(last_word).text}")
