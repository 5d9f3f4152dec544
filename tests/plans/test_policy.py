from itertools import permutations

import pytest

from synedrix.domain.governance.policy import Match, Policy, PolicySet, read_policy
from synedrix.domain.values import decode, encode
from tests.plans.samples import POLICY
from tests.plans.support import LIMITS, call, cond, ref, refusal


def policy(*rules, **fields):
    numbered = [{"rule_id": f"r{n}", **rule} for n, rule in enumerate(rules)]
    return read_policy({"policy_id": "p", "rules": numbered, **fields}, LIMITS)


def decision(*policies, **changes):
    return PolicySet(policies).judge(call(**changes)).decision


MONEY = read_policy(POLICY, LIMITS)


@pytest.mark.parametrize(
    ("effect", "expected"),
    [("none", "allow"), ("low", "allow"), ("high", "require_approval"), ("irreversible", "require_approval")],
)
def test_with_no_matching_rule_the_side_effect_class_decides(effect, expected):
    assert decision(policy({"capability": "mail.*", "decision": "block"}), side_effect_class=effect) == expected


@pytest.mark.parametrize(
    "words", [["allow"], ["require_approval", "allow"], ["block", "allow"], ["block", "require_approval", "allow"]]
)
def test_the_strictest_rule_wins_in_any_order(words):
    assert {decision(policy(*({"decision": word} for word in order))) for order in permutations(words)} == {words[0]}


@pytest.mark.parametrize("word", ["block", "require_approval"])
def test_a_tenant_cannot_loosen_a_platform_rule_even_under_the_same_names(word):
    assert decision(policy({"decision": word}, scope="platform"), policy({"decision": "allow"})) == word


def test_a_ruling_names_the_rule_and_who_must_approve():
    [match] = PolicySet([MONEY.model_copy(update={"version": 3})]).judge(call(input={"amount": 101})).decisive
    assert match.explanation == "money/large (version 3): Finance signs large payments"
    assert (match.approval.roles, match.approval.quorum) == (["finance"], 2)


@pytest.mark.parametrize("input", [{}, {"amount": "50"}, {"amount": None}])
def test_a_rule_that_cannot_be_decided_blocks_but_only_its_own_capabilities(input):
    assert decision(MONEY, input=input) == "block"
    assert decision(MONEY, input=input, capability="mail.send", side_effect_class="low") == "allow"


def test_a_business_instance_policy_binds_only_that_instance():
    north = policy({"decision": "block"}, business_instance_id="north")
    found = [decision(north, business_instance_id=name, side_effect_class="low") for name in ("north", "south", None)]
    assert (north.scope, found) == ("business_instance", ["block", "allow", "allow"])


def test_a_hook_can_tighten_but_not_loosen():
    def hook(word):
        return [Match("hook", "fraud", 0, "check", word, "")]

    assert PolicySet([MONEY]).judge(call(), hook("block")).decision == "block"
    assert PolicySet().judge(call(), hook("allow")).decision == "require_approval"


def test_a_demanded_step_takes_its_input_from_the_call_or_blocks():
    [match] = PolicySet([MONEY]).judge(call(capability="payments.payout", input={"amount": 1, "payee": "Zoë"})).steps
    assert (match.step.required_capability, match.step.input_payload) == ("risk.score", {"payee": "Zoë"})
    assert decision(MONEY, capability="payments.payout") == "block"


def test_a_rule_that_only_demands_a_step_does_not_allow_the_call():
    assert decision(policy({"require_step": {"required_capability": "risk.score"}})) == "require_approval"


def test_a_policy_is_the_same_after_storage():
    assert Policy.model_validate(decode(encode(MONEY))) == MONEY


@pytest.mark.parametrize(
    ("rule", "code", "advice"),
    [
        ({"decision": None}, "invalid_document", "needs a decision"),
        ({"decision": "blok"}, "invalid_document", 'Did you mean "block"?'),
        ({"wen": {}}, "invalid_document", 'Did you mean "when"?'),
        ({"approval": {"quorum": 2}}, "invalid_document", "goes with decision: require_approval"),
        ({"capability": []}, "invalid_document", "at least 1"),
        ({"when": None}, "invalid_condition", "a condition is data"),
        ({"when": cond("inputs.amount", "gt", 1)}, "invalid_condition", 'Did you mean "input"?'),
        ({"when": cond("executor.name", "eq", "x")}, "invalid_condition", "executor.id"),
        ({"when": cond("submitter.name", "eq", "x")}, "invalid_condition", "nothing inside"),
        ({"when": cond("side_effect_class", "eq", "hihg")}, "invalid_condition", 'Did you mean "high"?'),
        ({"when": {"any": [cond("input", "exists")] * 257}}, "limit_exceeded", "256"),
        (
            {"require_step": {"required_capability": "x", "input_payload": {"n": ref("order.result")}}},
            "invalid_condition",
            "a rule reads",
        ),
    ],
)
def test_a_faulty_rule_is_refused_with_advice(rule, code, advice):
    [found] = refusal(policy, {"decision": "allow"} | rule)
    assert found.code == code
    assert advice in found.message


def test_every_problem_of_a_policy_is_reported_at_once():
    errors = refusal(policy, {}, {"rule_id": "r0", "decision": "allow"}, scope="business_instance")
    assert [error.path for error in errors] == ["rules[0]", "rules[1].rule_id", "scope"]
