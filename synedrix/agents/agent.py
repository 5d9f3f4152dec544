"""An agent as an executor: build its graph, run that from its last checkpoint, and say how it ended."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

from langchain_core.exceptions import ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt, GraphRecursionError

from synedrix.agents import own_graphs, tools, topologies
from synedrix.agents.checkpoints import PostgresCheckpoints
from synedrix.agents.models import Model, address_of, keys_of, may_pass, pause_for_retry, shun_langsmith
from synedrix.agents.own_graphs import Compiled
from synedrix.agents.resuming import require_same_nodes
from synedrix.agents.run import Run
from synedrix.agents.sources import check_reach
from synedrix.agents.stage import Stage, typed
from synedrix.agents.traces import Trace
from synedrix.agents.watch import CHECKED, WATCHING, Watch
from synedrix.domain.agents.declarations import MOST_ITERATIONS, AgentDeclaration
from synedrix.domain.scheduling.work import LeaseLost, Report
from synedrix.domain.values import Json, decode
from synedrix.sdk.answers import Concluded, TaskError
from synedrix.sdk.context import Context, note_sub_outcomes
from synedrix.sdk.patterns import Consensus, Role, cast_of, takes
from synedrix.sdk.results import Unstorable
from synedrix.sdk.signatures import CONTEXT_KEY, Signature
from synedrix.sdk.sources import Source


class Agent:
    def __init__(
        self,
        declaration: AgentDeclaration,
        lead: Role,
        own_graph: Callable[..., Any] | None,
        shape: Signature,
        tool_ids: Mapping[Any, str],
        sources: Mapping[str, Source],
    ) -> None:
        shun_langsmith()
        self._declaration, self._lead, self._own_graph = declaration, lead, own_graph
        self._shape, self._tool_ids, self._sources = shape, tool_ids, sources
        usual = Model(lead.model, lead.model_options)
        self._models = {
            id(role): Model(role.model, role.model_options) if role.model and role is not lead else usual
            for role in cast_of(lead)
        }
        if own_graph is not None and not takes(own_graph, 2):
            raise ValueError("graph must be a function of (model, tools) that returns your StateGraph")
        voted_on = lead.pattern.on if isinstance(lead.pattern, Consensus) else None
        if voted_on and voted_on not in (shape.output_schema or {}).get("required", ()):
            raise ValueError(f'voters must agree on "{voted_on}", which is not a required field of the output')

    def with_model(self, model: Any) -> "Agent":
        """A copy in which every role has this model."""
        other = copy.copy(self)
        other._models = dict.fromkeys(self._models, Model(model, None))
        return other

    async def run(self, /, **input: Any) -> Any:
        ctx: Context = input.pop(CONTEXT_KEY)
        shun_langsmith()
        run = Run(ctx, self._declaration, await Trace.open(ctx, self._declaration, input))
        result, fault = None, None
        try:
            return (result := await self._invoke(run, input))
        except BaseException as ending:
            fault = None if isinstance(ending, Concluded) else getattr(ending, "code", None) or type(ending).__name__
            raise
        finally:
            run.trace.root.end(result, fault and str(fault))

    async def _invoke(self, run: Run, input: dict[str, Json]) -> Any:
        saver = PostgresCheckpoints(run.host.ask)
        models = {role: await _checked(run, model) for role, model in self._models.items()}
        stage = Stage(run, input, models, await tools.bind(run, self._sources), self._tool_ids, topologies.build)
        if self._own_graph:
            graph = own_graphs.build(self._own_graph, stage.models[id(self._lead)], list(stage.tools.values()), saver)
            start = own_graphs.first_state(graph, input, stage.lineage())
            ended = await _drive(run, graph, start, _most_steps(graph, run.agent), Watch(run, own_graph=True))
            return own_graphs.result_of(ended, self._shape)
        graph = topologies.build(stage, self._lead, self._shape).compile(saver)
        # These count their own turns in their state.
        ended = await _drive(run, graph, stage.lineage(), 2 * MOST_ITERATIONS + 10, Watch(run, own_graph=False))
        with suppress(Unstorable):
            note_sub_outcomes(run.ctx, list(map(decode, ended["outcomes"])))
        if fault := ended.get("error"):
            raise TaskError(fault["code"], fault["message"])
        return typed(self._shape, ended["result"])


async def _checked(run: Run, model: Model) -> BaseChatModel:
    made = await model.get()
    check_reach(run.ctx, "its model", address_of(made))
    run.model_keys.update(keys_of(made))
    return made.model_copy(update={"metadata": {**(made.metadata or {}), CHECKED: True}})


def _most_steps(graph: Compiled, agent: AgentDeclaration) -> int:
    """A turn is a model's step and its tools' step. `create_agent` makes a further step of each middleware's hook."""

    def needed(part: object) -> int:
        hooks = Counter(name.rpartition(".")[2] for name in getattr(part, "nodes", ()) if "." in name)
        turn = 2 + hooks["before_model"] + hooks["after_model"]
        return turn * agent.max_iterations + hooks["before_agent"] + hooks["after_agent"] + 1

    # Subgraphs inherit the limit.
    return max(map(needed, (graph, *dict(graph.get_subgraphs(recurse=True)).values())))


async def _outlast_outages(run: Run, graph: Compiled, start: Any, config: RunnableConfig, watch: Watch) -> Any:
    """We cannot repeat a model call inside a node that we did not write, so that node runs again."""
    while True:
        try:
            return await graph.ainvoke(start, config, durability="sync")
        except Exception as crash:
            tries = watch.tries_ending_in(crash)
            if run.failure or not (tries and await pause_for_retry(crash, tries, run.settings.model_retry_seconds)):
                raise
        start = None
        run.restart()


async def _drive(run: Run, graph: Compiled, start: Any, steps: int, watch: Watch) -> Any:
    """The graph's final state. Raises if it waits or fails instead."""
    thread: RunnableConfig = {"configurable": {"thread_id": run.invocation.thread_id}}
    # Given its input again, a graph would start over on top of its old state.
    begun = (await graph.aget_state(thread)).created_at is not None
    if begun:
        await require_same_nodes(graph, thread)
    config: RunnableConfig = {**thread, "recursion_limit": steps}
    ended, crash, watching = None, None, WATCHING.set(watch)
    try:
        ended = await _outlast_outages(run, graph, None if begun else start, config, watch)
    except Exception as raised:
        crash = raised
    finally:
        WATCHING.reset(watching)
    await run.close()
    if isinstance(crash, LeaseLost):
        raise crash
    if failure := run.failure or watch.unusable_reply():
        raise failure
    if isinstance(crash, GraphRecursionError):
        raise TaskError("MAX_ITERATIONS_EXCEEDED", f"the graph had not ended after {steps} steps")
    if isinstance(crash, AttributeError) and crash.name == "_put_checkpoint_fut":
        # How LangGraph fails on a subgraph with no checkpoints, under a parent that waits for each of its own.
        raise TaskError("AGENT_GRAPH_INVALID", "a subgraph must not be compiled with checkpointer=False")
    said = reduce(lambda text, key: text.replace(key, "[key]"), run.model_keys, str(crash))
    # LangChain does not make Ollama's errors its own.
    if crash and (isinstance(crash, ModelError) or type(crash).__module__.startswith("ollama.")):
        raise TaskError(type(crash).__name__, said, may_pass(crash))
    if said != str(crash):
        raise TaskError(type(crash).__name__, said, True)
    if crash and not isinstance(crash, GraphInterrupt):
        raise crash
    nodes = (await graph.aget_state(thread)).tasks
    unfinished = any(node.result is None or node.error or node.interrupts for node in nodes)
    if run.interrupted and unfinished:
        raise Concluded(Report(status="waiting"))
    if run.interrupted:
        raise TaskError("AGENT_GRAPH_INVALID", "the graph caught the GraphInterrupt by which a call waits, and went on")
    if unfinished:
        message = "the graph stopped at an interrupt of its own. Ask people by an approval tier"
        raise TaskError("AGENT_GRAPH_INVALID", message)
    return ended
