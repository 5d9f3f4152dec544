"""Values through real tasks, items, sub-goals, agents and outside tools."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from a2a.types import Part
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from mcp.types import CallToolResult, EmbeddedResource, ImageContent, ResourceLink, TextContent
from pydantic import BaseModel
from typing_extensions import TypedDict

from synedrix.agents.sources.a2a import _answer
from synedrix.agents.sources.mcp import _result_of
from synedrix.agents.state_types import serializer_for
from synedrix.testing import make_context
from tests.agents.desk import Desk, turns
from tests.plans.support import ref, task
from tests.tenants import endings
from tests.values.test_passing_on import PARCEL, Parcel


async def test_a_model_passes_from_a_client_through_a_task_an_item_and_a_sub_goal(acme):
    seen = []

    @acme.app.function("pass")
    def pass_on(parcel: Parcel) -> Parcel:
        seen.append(parcel)
        return parcel

    acme.app.function("clash")(lambda: {1: "a", "1": "b"})
    inner = {"tasks": [task("in", "pass", input_payload={"parcel": ref("goal.input.parcel")})]}
    acme.app.recipe("inner", inner, parameters={"parcel": "object"})
    await acme.serve()
    tasks = [
        task("first", "pass", input_payload={"parcel": ref("goal.input.parcel")}),
        task("list", input_payload={"all": [ref("first.result")]}),
        task(
            "each",
            "pass",
            for_each={"items": ref("list.result.all"), "max_items": 1},
            input_payload={"parcel": ref("item")},
        ),
        task("sub", "inner", input_payload={"parcel": ref("each.result.0")}),
    ]

    goal = await acme.alice.run({"tasks": tasks}, input={"parcel": PARCEL})
    clash = await acme.alice.run({"tasks": [task("clash", "clash")]})

    assert (goal.status, seen) == ("completed", [PARCEL] * 3)
    assert endings(clash) == {"clash": "failed:output_invalid"}
    assert clash.task("clash").reason.message.startswith("result.1: two keys")


async def test_a_graphs_state_keeps_its_types_across_a_wait_and_a_tool_gets_them_equal(acme):
    desk, seen = Desk(acme), []

    @acme.app.tool("ship", side_effect_class="irreversible")
    def ship(parcel: Parcel) -> str:
        seen.append(parcel)
        return "shipped"

    class State(TypedDict):
        parcel: Parcel

    def graph(model, tools):
        async def send(state):
            seen.append(state["parcel"])
            await tools[0].ainvoke({"parcel": state["parcel"]})
            return {}

        built = StateGraph(State).add_node("pack", lambda state: {"parcel": PARCEL}).add_node(send)
        return built.add_edge(START, "pack").add_edge("pack", "send")

    await desk.serve(turns(), graph=graph, tools=[ship], output=State)

    goal = await desk.decide(await desk.run(input_payload={}))

    assert (goal.status, seen) == ("completed", [PARCEL] * 3)


def test_a_checkpoint_rebuilds_the_classes_that_a_state_declares_and_no_others():
    class Mood(Enum):
        CALM = "calm"

    class Spot(NamedTuple):
        x: int

    @dataclass
    class Note:
        moods: set[Mood]
        spot: Spot
        length: int = field(init=False, default=3)

    class Stranger(BaseModel):
        name: str

    class Inner(TypedDict):
        notes: dict[str, list[Note]]

    class Outer(TypedDict):
        parcel: Parcel | None

    inner = StateGraph(Inner).add_node("n", lambda state: {}).add_edge(START, "n").compile()
    serializer = serializer_for(StateGraph(Outer).add_node("inner", inner).add_edge(START, "inner").compile())
    declared = [PARCEL, Note({Mood.CALM}, Spot(1)), Send("inner", {"parcel": PARCEL})]
    # As every release has written them.
    written = JsonPlusSerializer(allowed_msgpack_modules=None).dumps_typed([*declared, Stranger(name="x")])

    assert serializer.loads_typed(written) == [*declared, {"name": "x"}]


def test_every_part_of_an_mcp_answer_is_passed_on_or_named():
    parts = [
        TextContent(text="Here"),
        ImageContent(data="YQ==", mime_type="image/png"),
        ResourceLink(name="report", uri="file:///report.pdf"),
        EmbeddedResource(resource={"uri": "file:///a.txt", "text": "words"}),
        EmbeddedResource(resource={"uri": "file:///b.zip", "blob": "YQ=="}),
    ]
    ctx = make_context()

    assert _result_of(CallToolResult(content=parts), ctx).splitlines() == [
        "Here",
        "[left out: image, image/png]",
        "[link: report, file:///report.pdf]",
        "[resource: file:///a.txt]",
        "words",
        "[left out: resource, file:///b.zip]",
    ]
    assert _result_of(CallToolResult(content=parts[:2], structured_content={"n": 1}), ctx) == {"n": 1}
    assert ctx.events == [("mcp.content.omitted", {"count": 1, "parts": ["image, image/png"]})]


def test_every_part_of_an_a2a_answer_is_passed_on_or_named():
    parts = [Part(text="Here"), Part(url="https://example.com/a"), Part(raw=b"x", media_type="image/png")]

    assert _answer(parts).text == "Here\n[link: https://example.com/a]\n[left out: file, image/png]"
