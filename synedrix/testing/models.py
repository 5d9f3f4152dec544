"""A chat model that says what a test tells it to."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import PrivateAttr

from synedrix.domain.values import to_text


class ToolCall:
    """A reply that calls a tool, named by its id or its capability."""

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.name, self.arguments = tool.removeprefix("tool:").replace(".", "-"), arguments


class ScriptedModel(BaseChatModel):
    """Gives its replies in order, or asks a function of the messages so far for each.

    A reply is text, a `ToolCall` or a list of them, an exception to raise, an `AIMessage`, or a value to say as JSON.
    """

    _next: Callable[[list[BaseMessage]], object] = PrivateAttr()
    _requests: list[list[BaseMessage]] = PrivateAttr(default_factory=list)
    _offered: list[list[str]] = PrivateAttr(default_factory=list)

    def __init__(self, script: Sequence[object] | Callable[[list[BaseMessage]], object]) -> None:
        super().__init__()
        self._next = script if callable(script) else _in_order(iter(script))

    @property
    def requests(self) -> list[list[BaseMessage]]:
        """The messages of each call so far."""
        return self._requests

    @property
    def offered(self) -> list[list[str]]:
        """The names of the tools that each call was offered."""
        return self._offered

    @property
    def _llm_type(self) -> str:
        return "synedrix-scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        self._requests.append(messages)
        self._offered.append([tool["function"]["name"] for tool in options.get("tools", ())])
        return ChatResult(generations=[ChatGeneration(message=_message(self._next(messages)))])


def _in_order(replies: Iterator[object]) -> Callable[[list[BaseMessage]], object]:
    return lambda messages: next(replies, AssertionError("the scripted model has no reply left"))


def _message(reply: object) -> AIMessage:
    if isinstance(reply, BaseException):
        raise reply
    calls: list[Any] = reply if isinstance(reply, list) else [reply]
    if calls and all(isinstance(call, ToolCall) for call in calls):
        return AIMessage("", tool_calls=[{"id": uuid4().hex, "name": c.name, "args": c.arguments} for c in calls])
    return reply if isinstance(reply, AIMessage) else AIMessage(reply if isinstance(reply, str) else to_text(reply))
