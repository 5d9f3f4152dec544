"""One reply that has the same call twice."""

from decimal import Decimal

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage

from synedrix.agents import Hierarchical, Role
from synedrix.testing import ToolCall
from tests.agents.desk import LOOKUP, MAIL, REFUND, own_graph, told, turns

SHAPES = ["loop", "own", "prebuilt"]


def mails(*ids):
    return AIMessage("", tool_calls=[{"id": id, "name": "mail-send", "args": {"text": "hello"}} for id in ids])


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_repeated_effect_is_made_once_and_can_be_asked_for_later(desk, shape):
    model = turns([REFUND, LOOKUP, REFUND, LOOKUP], mails("1", "2"), mails("2", "2"))
    await desk.serve(model, shape)

    goal = await desk.decide(await desk.run())

    assert (goal.status, len(goal.approvals)) == ("completed", 1)
    assert [name for name, _ in desk.calls] == ["lookup", "lookup", "refund", "mail", "mail"]
    assert ["a repeat" in text for text in told(model)] == [False, False, True, False, False, True, False]


@pytest.mark.parametrize("shape", SHAPES)
async def test_an_effect_that_is_only_spelt_differently_is_a_repeat_too(acme, shape):
    sent = []

    @acme.app.tool("note", side_effect_class="low")
    def note(amount: Decimal, cc: str | None = None) -> None:
        sent.append(amount)

    spellings = [{"amount": 20}, {"amount": "20"}, {"amount": 20, "cc": None}, {"amount": 21}]
    model = turns([ToolCall("shop-note", **arguments) for arguments in spellings])
    graph = {"own": own_graph, "prebuilt": create_agent}.get(shape)
    acme.app.agent("clerk", agent_id="clerk", model=model, tools=[note], graph=graph, decision_scope="execute")
    await acme.serve()

    assert (await acme.alice.run({"tasks": [{"task_id": "a", "required_capability": "clerk"}]})).status == "completed"
    assert sorted(sent) == [20, 21]


async def test_the_same_work_is_delegated_once_to_a_role_that_can_act(desk):
    clerk = Role("clerk", model=turns(MAIL), tools=desk.tools)
    await desk.serve(model := turns([ToolCall("delegate_to_clerk", task="Write")] * 2), pattern=Hierarchical([clerk]))

    await desk.run()

    assert (desk.calls, "a repeat" in told(model)[1]) == ([("mail", "hello")], True)


@pytest.mark.parametrize("shape", ["loop", "prebuilt"])
async def test_a_repeat_that_an_earlier_release_put_to_a_person_goes_on(desk, shape, monkeypatch):
    await desk.serve(turns([REFUND, REFUND]), shape)
    with monkeypatch.context() as earlier:
        for module in ("loop", "repeats"):
            earlier.setattr(f"synedrix.agents.{module}.is_repeat", lambda run, calls, index: False)
        goal = await desk.run()

    for request in goal.approvals:
        await desk.bob.approve(request.approval_id)

    assert ((await desk.ended(goal)).status, desk.calls) == ("completed", [("refund", 10)] * 2)
