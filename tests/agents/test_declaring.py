"""Options that would otherwise do nothing, or something else than they say."""

import json
import warnings
from functools import partial

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from starlette.responses import JSONResponse

from synedrix import App
from synedrix.agents import Consensus, Hierarchical, Permission, Role
from tests.agents.desk import LOOKUP, turns
from tests.agents.test_replies import declare, outcomes_of
from tests.planning.support import STARTER, Projects, load
from tests.planning.test_peers import envelope


def agent(**options):
    App("a").agent("x", agent_id="x", model=turns(), **options)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"graph": create_agent, "instructions": "Be kind."}, "instructions are not used.*system_prompt"),
        ({"graph": create_agent, "lead_tools": []}, "lead_tools is not used"),
        ({"pattern": Hierarchical([Role("r", model_options={"seed": 1})])}, 'model_options of "r"'),
        ({"pattern": Consensus([Role("r")]), "recall": "semantic", "lead_tools": "core.memory.recall"}, "voters"),
    ],
)
def test_an_option_with_no_effect_is_warned_of_where_it_is_given(options, warning):
    with pytest.warns(UserWarning, match=warning) as caught:
        agent(**options)

    assert [each.filename for each in caught] == [__file__]


def test_options_that_are_used_bring_no_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        agent(graph=create_agent)
        agent(instructions="Be kind.", recall="semantic", pattern=Consensus([Role("r")]))

    assert caught == []


@tool
def search(text: str) -> str:
    """Search."""
    return text


@pytest.mark.parametrize(
    "options",
    [
        {"tools": [search]},
        {"tools": search},
        {"tools": [Permission(search)]},
        {"lead_tools": [search]},
        {"pattern": Hierarchical([Role("r", tools=[search])])},
    ],
)
def test_a_langchain_tool_is_refused_with_how_to_declare_it(options):
    with pytest.raises(ValueError, match=r'"search" is a LangChain tool.*@app\.tool\(.*side_effect_class'):
        agent(**options)


class Hooks(AgentMiddleware):
    def before_agent(self, state, runtime):
        return None

    before_model = after_model = after_agent = before_agent


async def test_middleware_takes_no_turns_from_an_agent(desk):
    hooked = partial(create_agent, middleware=[Hooks()])

    def nested(model, tools):
        return StateGraph(MessagesState).add_node("inner", hooked(model, tools)).add_edge(START, "inner")

    cases = {"bare": (create_agent, 2), "hooked": (hooked, 2), "nested": (nested, 2), "over": (hooked, 3)}
    for name, (graph, calls) in cases.items():
        declare(desk, name, turns(*[LOOKUP] * calls), graph=graph, max_iterations=3)

    outcomes = (await outcomes_of(desk, cases)).values()

    assert [o.result or o.errors[0].code for o in outcomes] == ["done", "done", "done", "MAX_ITERATIONS_EXCEEDED"]


async def test_an_outcome_of_another_tenant_is_refused(desk, recorder):
    def answer(path, body):
        tenant = recorder.requests[-1][1].get("synedrix-tenant-id", "") if path == "/ours" else "other"
        return JSONResponse(envelope(json.loads(body), tenant_id=tenant))

    recorder.answer, usual = answer, {"url": recorder.url, "side_effect_class": "none"}
    desk.app.remote_agent("stranger", agent_id="a", **usual)
    desk.app.workflow("crm.sync", **usual)
    desk.app.remote_agent("ours", agent_id="b", **usual | {"url": f"{recorder.url}/ours"})

    *refused, ours = (await outcomes_of(desk, ["stranger", "crm.sync", "ours"])).values()

    assert [outcome.status for outcome in (*refused, ours)] == ["failure", "failure", "success"]
    assert all(f'tenant_id must be "{ours.tenant_id}"' in outcome.errors[0].message for outcome in refused)


def test_a_remote_tenant_that_would_not_be_checked_is_not_passed_over():
    declared = partial(App("a").remote_agent, "x", agent_id="x", url="http://127.0.0.1", side_effect_class="none")
    with pytest.raises(ValueError, match="callback_ms"):
        declared(remote_tenant="theirs", callback_ms=1000)
    with pytest.warns(UserWarning, match="remote_tenant"):
        declared(runtime_engine="langgraph")


def test_a_manifest_can_name_the_remote_tenant(tmp_path):
    folder = Projects(tmp_path).copy(STARTER)
    (folder / "manifests/remote.yaml").write_text(
        "{kind: agent, agent_id: far, capability: far.ask, url: 'http://127.0.0.1', side_effect_class: none,"
        " runtime_engine: langgraph, remote_tenant: theirs, manifest_version: 1, version: '1.0.0'}"
    )

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        app = load(folder)

    assert "far" in [executor.id for executor in app.executors]
    assert [each for each in caught if each.category is UserWarning] == []
