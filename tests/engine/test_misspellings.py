"""A name that nothing answers to is warned of, with its near match."""

from tests.plans.support import cond, task


def asking(role):
    return {"tasks": [task("a", approval={"roles": ["approver", role]})]}


def hints(answer):
    return [(warning.path, warning.message.partition(" yet.")[2].strip()) for warning in answer.warnings]


async def test_a_role_that_no_key_has_is_warned_of_in_a_plan(acme):
    await acme.key("fay", "finance")
    expected = [("tasks[0].approval.roles[1]", 'Did you mean "finance"?')]
    goal = await acme.alice.submit(asking("finanse"))

    assert hints(goal) == hints(await acme.alice.preview(asking("finanse"))) == expected
    assert hints(await acme.alice.preview(asking("finance"))) == []
    again = {"tasks": [*asking("finanse")["tasks"], task("b")]}
    assert hints(await acme.alice.replan(goal.goal_id, again, trigger="information_missing", reason="more")) == expected


async def test_the_roles_of_other_tenants_and_instances_are_not_suggested(acme, new_tenant):
    await (await new_tenant()).key("fay", "finance")
    await acme.key("flo", "finance", business_instance_id="south")
    north = await acme.client("nora", "submitter", business_instance_id="north")

    assert hints(await north.preview(asking("finanse"))) == [("tasks[0].approval.roles[1]", "")]


async def test_a_misspelt_recipe_of_a_sub_goal_is_warned_of(acme):
    acme.app.recipe("refund", {"tasks": [task("a")]})
    await acme.serve()
    made = await acme.alice.preview({"tasks": [task("a", "core.goal", input_payload={"recipe": "refnud"})]})

    assert hints(made) == [("tasks[0].input_payload.recipe", 'Did you mean "refund"?')]


async def test_misspelt_names_are_warned_of_in_a_policy(acme):
    await acme.key("fay", "finance", business_instance_id="north")
    when = {"any": [cond("submitter", "in", ["alice", "alcie", "zed"]), cond("executor.type", "eq", "tools")]}
    rule = {"rule_id": "r", "when": when, "decision": "require_approval", "approval": {"roles": ["finanse"]}}
    applied = await acme.admin.apply_policy({"policy_id": "p", "business_instance_id": "nroth", "rules": []})

    assert hints(applied) == [("business_instance_id", 'Did you mean "north"?')]
    assert hints(await acme.admin.apply_policy({"policy_id": "p", "rules": [rule]})) == [
        ("rules[0].approval.roles[0]", 'Did you mean "finance"?'),
        ("rules[0].when.any[0].value", 'Did you mean "alice"?'),
        ("rules[0].when.any[1].value", 'Did you mean "tool"?'),
    ]
