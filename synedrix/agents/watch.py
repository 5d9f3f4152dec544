"""Watching a graph through LangChain's callbacks, so that budgets and the tool set bind one that we did not write."""

from collections import defaultdict
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from synedrix.agents.repeats import without_copies
from synedrix.agents.replies import fault_of
from synedrix.agents.run import Run
from synedrix.agents.sources import is_air_gapped
from synedrix.agents.traces import Span
from synedrix.domain.errors import escape_text
from synedrix.domain.scheduling.tasks import Usage
from synedrix.sdk.answers import TaskError

# In the metadata of the models and tools that a graph is given.
CHECKED = "synedrix_checked"
# Not among the config's callbacks, which a call that is given its own `callbacks=` would replace.
WATCHING: ContextVar["Watch | None"] = ContextVar("watching", default=None)
register_configure_hook(WATCHING, inheritable=True)


@dataclass(frozen=True)
class _Asked:
    model: str
    place: str
    offered: set[str]
    messages: list[BaseMessage]
    span: Span


class Watch(BaseCallbackHandler):
    """Plain methods, which LangChain runs in a thread. It would swallow what an async one raised in a plain node."""

    raise_error = True

    def __init__(self, run: Run, own_graph: bool) -> None:
        self._run, self._own_graph = run, own_graph
        self._asked: dict[UUID, _Asked] = {}
        # Both are by place, and only for a graph that we did not write.
        self._errors: dict[str, list[BaseException]] = defaultdict(list)
        self._unusable: dict[str, TaskError] = {}

    def tries_ending_in(self, error: BaseException) -> int:
        """How often a model has failed in the node run where it raised this. Zero if no model raised it."""
        return next((len(errors) for errors in list(self._errors.values()) if error in errors), 0)

    def unusable_reply(self) -> TaskError | None:
        """A node may catch the fault of a reply and ask again, but may not go on without a whole one."""
        return next(iter(list(self._unusable.values())), None)

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        run, metadata = self._run, more.get("metadata") or {}
        if is_air_gapped(run.ctx) and not metadata.get(CHECKED):
            message = "an air-gapped graph may call only the model that it is given"
            run.interrupt(TaskError("AIR_GAP_VIOLATION", message))
        run.from_thread(run.admit_model_call())
        place = metadata.get("langgraph_checkpoint_ns", "")
        run.places_of_model_calls.add(place)
        tools = (more.get("invocation_params") or {}).get("tools") or ()
        offered = {tool.get("function", tool).get("name", "") for tool in tools if isinstance(tool, dict)}
        model = escape_text(str(metadata.get("ls_model_name") or metadata.get("ls_provider") or "model"), 200)
        span = run.trace.begin("generation", model, [_shown(message) for message in messages[0]])
        self._asked[run_id] = _Asked(model, place, offered, messages[0], span)

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], *, run_id: UUID, **more: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompt) for prompt in prompts]], run_id=run_id, **more)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        if asked := self._asked.pop(run_id, None):
            asked.span.end(None, type(error).__name__)
            if self._own_graph and isinstance(error, Exception):
                self._errors[asked.place].append(error)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        run, asked, first = self._run, self._asked.pop(run_id), response.generations[0][0]
        reply = getattr(first, "message", None) or AIMessage(first.text)
        # A server that reports no use must not make a budget endless.
        told = getattr(reply, "usage_metadata", None) or {}
        usage = Usage(
            input_tokens=max(told.get("input_tokens") or count_tokens_approximately(asked.messages), 0),
            output_tokens=max(told.get("output_tokens") or count_tokens_approximately([reply]), 0),
        )
        fault = fault_of(reply, first.generation_info)
        asked.span.end(_shown(reply), fault.code if fault else None, usage)
        run.from_thread(run.host.ask("model.count", model=asked.model, usage=usage))
        if fault:
            if self._own_graph:
                self._unusable[asked.place] = fault
            raise fault
        self._unusable.pop(asked.place, None)
        if not (self._own_graph and isinstance(reply, AIMessage)):
            return
        reply.tool_calls = without_copies(reply.tool_calls)
        # A graph's own tool node would only say that it knows no such tool, and leave no record.
        for call in reply.tool_calls:
            if call["name"] not in asked.offered and f"tool:{call['name']}" not in run.tools:
                run.from_thread(run.call_tool(asked.place, f"tool:{call['name']}", {}, bound=False))

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **more: Any) -> None:
        run, metadata, name = self._run, more.get("metadata") or {}, serialized.get("name")
        if fault := self.unusable_reply():
            # A node that streams has seen the reply before its end.
            run.interrupt(fault)
        if not metadata.get(CHECKED):
            run.from_thread(run.call_tool(metadata.get("langgraph_checkpoint_ns", ""), f"tool:{name}", {}, bound=False))
            message = f'the graph calls "{name}", which is not one of the tools that it was given'
            run.interrupt(TaskError("AGENT_GRAPH_INVALID", message))


def _shown(message: BaseMessage) -> dict[str, Any]:
    calls = getattr(message, "tool_calls", None)
    return {"role": message.type, "content": message.content} | ({"tool_calls": calls} if calls else {})
