from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel

from synedrix import App, Refused
from synedrix.agents import Consensus, Hierarchical, Iterative, Permission, ReflectAndRevise, Role
from synedrix.testing import ScriptedModel, ToolCall
from tests.agents.desk import LOOKUP, saying, turns


class Question(BaseModel):
    question: str


class Ruling(BaseModel):
    decision: Literal["allow", "deny"]
    amount: Decimal = Decimal(0)


def voters(*replies):
    return [Role(f"v{n}", model=saying(reply)) for n, reply in enumerate(replies)]


def nested(outcome):
    return [(each["source"]["id"], each["status"]) for each in outcome.execution_context["sub_workflow_outcomes"]]


@pytest.mark.parametrize(
    "options",
    [
        {"model": saying(LOOKUP), "max_iterations": 3},
        {"model": saying(LOOKUP), "max_iterations": 3, "topology": "own"},
        {"model": saying("no"), "pattern": Iterative(lambda answer: False, max_rounds=2)},
        {"model": saying("no"), "pattern": ReflectAndRevise(*voters({"score": 0.5, "notes": "worse"}))},
    ],
    ids=["loop", "own", "iterative", "reflect"],
)
async def test_exhaustion_is_a_failure_that_is_not_retried(desk, options):
    await desk.serve(**options)

    (outcome,) = await desk.alice.outcomes((await desk.run(retry={"max_attempts": 2})).goal_id)

    assert (outcome.status, outcome.errors[0].code) == ("failure", "MAX_ITERATIONS_EXCEEDED")
    assert len(desk.calls) <= 3


async def test_bad_structured_output_is_sent_back_with_its_fault_and_digits_survive(desk):
    model = ScriptedModel(
        [
            "Allow, I think",
            {"decision": "maybe"},
            '```json\n{"decision": "allow", "amount": 0.10000000000000000001}\n```',
        ]
    )
    await desk.serve(model, input=Question, output=Ruling)

    goal = await desk.run()

    assert goal.task("a").result == {"decision": "allow", "amount": Decimal("0.10000000000000000001")}
    assert "not JSON" in model.requests[1][-1].content
    assert "answer.decision" in model.requests[2][-1].content
    with pytest.raises(Refused, match="question"):
        await desk.run(input_payload={})


async def test_bad_structured_output_is_retried_only_twice(desk):
    await desk.serve(model := saying("no"), output=Ruling)

    outcome = await desk.outcome(await desk.run())

    assert (outcome.errors[0].code, len(model.requests)) == ("INVALID_OUTPUT", 3)


async def test_iterative_shows_the_model_its_last_answer_and_what_was_wrong(desk):
    model = ScriptedModel(["far too long", "short"])
    await desk.serve(model, pattern=Iterative(lambda answer: len(answer) < 6 or "Use five letters."))

    goal = await desk.run()

    assert goal.task("a").result == "short"
    assert "far too long" in (brief := model.requests[1][-1].content) and "Use five letters." in brief


async def test_reflect_and_revise_passes_the_critique_to_the_next_draft(desk):
    critic = ScriptedModel([{"score": 0.2, "notes": "Be kind."}, {"score": 0.8, "notes": ""}])
    await desk.serve(
        model := ScriptedModel(["No.", "Sorry, no."]), pattern=ReflectAndRevise(Role("critic", model=critic))
    )

    outcome = await desk.outcome(await desk.run())

    assert (outcome.result, "Be kind." in model.requests[1][-1].content) == ("Sorry, no.", True)
    assert [name for name, _ in nested(outcome)] == ["sup-agt-001/agent", "sup-agt-001/critic"] * 2


ALLOW, DENY, DOWN = {"decision": "allow"}, {"decision": "deny"}, RuntimeError("sk-secret")


@pytest.mark.parametrize(
    ("replies", "quorum", "decision"),
    [
        ((DOWN, ALLOW, ALLOW | {"amount": 5}), None, "allow"),
        ((DENY, ALLOW, DENY), None, "deny"),
        ((DOWN, ALLOW, "nonsense"), None, None),
        ((ALLOW, ALLOW, DENY, DENY), 2, None),
    ],
    ids=["a failed voter is isolated", "a majority", "failures count against", "a tie"],
)
async def test_consensus_needs_its_quorum(desk, replies, quorum, decision):
    await desk.serve(turns(), output=Ruling, pattern=Consensus(voters(*replies), quorum=quorum, on="decision"))

    outcome = await desk.outcome(await desk.run())

    assert (outcome.result["decision"] if decision else outcome.errors[0].code) == (decision or "QUORUM_NOT_MET")
    assert [status == "success" for _, status in nested(outcome)] == [isinstance(reply, dict) for reply in replies]
    assert "sk-secret" not in outcome.model_dump_json()


async def test_a_hierarchy_nests_its_outcomes_and_a_role_has_only_its_own_tools(desk):
    panel = Role("panel", pattern=Consensus(voters("yes", "yes", "no")))
    clerk = Role("clerk", model=turns(ToolCall("mail.send", text="x"), LOOKUP), tools=["orders.lookup"])
    supervisor = turns([ToolCall(f"delegate_to_{name}", task="look") for name in ("panel", "clerk")])
    await desk.serve(supervisor, pattern=Hierarchical([panel, clerk]))

    outcome = await desk.outcome(goal := await desk.run())

    assert nested(outcome) == [("sup-agt-001/panel", "success"), ("sup-agt-001/clerk", "success")]
    votes = outcome.execution_context["sub_workflow_outcomes"][0]["execution_context"]["sub_workflow_outcomes"]
    assert [vote["result"] for vote in votes] == ["yes", "yes", "no"]
    assert (desk.calls, len(await desk.events(goal, "agent.tool.unauthorized"))) == ([("lookup", 7)], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "control"}, 'family must be "domain" or "customer"'),
        ({"agent_id": "os-agt-013"}, "agents of Synedrix itself"),
        ({"escalation_path": ["sup-agt-002"]}, "must end at os-agt-001 or os-agt-004"),
        ({"execution_scope": ["regulated_messaging"], "policy_required": False}, "needs policy_required"),
        ({"tools": ["pay.out"], "policy_required": False}, "irreversible_external_writes needs policy_required"),
        ({"tools": ["pay.out"], "decision_scope": "recommend"}, "tool:pay-out has a side effect"),
        ({"tools": [Permission("pay.out", approval_tier="auto")]}, "must be policy or hitl"),
        ({"tools": [Permission("pay.out", side_effect_class="low")]}, "cannot lower"),
        ({"tools": ["tool:pay-ot"]}, 'Did you mean "tool:pay-out"'),
        ({"tools": ["slow.read"]}, "has a limit"),
        ({"pattern": Consensus([Role("a", tools=["pay.out"])])}, "not among the agent's tools"),
        ({"pattern": Consensus([Role("a")], on="verdict"), "output": Ruling}, "not a required field"),
        ({"runtime_engine": "n8n-aiagent"}, "remote_agent"),
        ({"model": "gpt-5"}, "openai:gpt-5"),
        ({"max_iterations": 0}, "max_iterations"),
    ],
)
def test_a_declaration_that_breaks_a_rule_is_refused(options, message):
    app = App("shop")
    app.tool("pay.out", side_effect_class="irreversible")(lambda: None)
    app.function("slow.read", rate="1/second")(lambda: None)

    with pytest.raises(ValueError, match=message):
        app.agent("support", **{"agent_id": "a", "model": turns(), "decision_scope": "execute"} | options)
    assert [executor.capability for executor in app.executors] == ["pay.out", "slow.read"]
