"""Business Instances, keys limited to some capabilities, and executors that a tenant owns."""

import pytest

from synedrix import App
from synedrix.domain.errors import Forbidden, Refused
from tests.api.support import GATED, POLICY, QUICK
from tests.plans.support import task
from tests.tenants import endings


async def codes(call):
    with pytest.raises(Refused) as refusal:
        await call
    return [problem.code for problem in refusal.value.errors]


@pytest.fixture
async def eu(acme):
    return await acme.client("eva", "admin", business_instance_id="eu")


@pytest.fixture
async def us(acme):
    return await acme.client("uma", "admin", business_instance_id="us")


async def test_an_instances_key_sees_its_own_goals_and_approvals_and_the_tenants_key_sees_all(acme, eu, us):
    whole, theirs = await acme.alice.run(GATED), await us.run(GATED)
    own, given = await eu.run(GATED), await acme.alice.run(GATED | {"business_instance_id": "eu"})

    for client, goals in ((eu, [own, given]), (us, [theirs]), (acme.admin, [whole, theirs, own, given])):
        ids = [goal.goal_id for goal in goals]
        assert [goal.goal_id for goal in (await client.goals()).items] == ids[::-1]
        assert [approval.goal_id for approval in await client.approvals()] == ids
    assert await codes(eu.goal(whole.goal_id)) == ["not_found"]

    await eu.approve(given.approvals[0].approval_id)
    done = await eu.wait(given.goal_id)
    records = [done, done.graph, *done.tasks, *done.executions, *done.approvals]
    assert [record.business_instance_id for record in records] == ["eu"] * 5


async def test_a_plan_cannot_name_another_instance_or_tenant(acme, eu):
    assert await codes(eu.submit(QUICK | {"business_instance_id": "us"})) == ["business_instance_mismatch"]
    assert await codes(eu.submit({"tasks": [task("a", business_instance_id="us")]})) == ["business_instance_mismatch"]
    assert await codes(acme.alice.submit(QUICK | {"tenant_id": "local"})) == ["tenant_mismatch"]
    goal = await eu.run(GATED)
    moved = acme.alice.replan(goal.goal_id, QUICK | {"business_instance_id": "us"}, trigger="policy_step", reason="x")
    assert await codes(moved) == ["business_instance_mismatch"]


async def test_an_executor_serves_only_the_tenant_or_instance_that_owns_it(acme, new_tenant, eu, us):
    zeta, regional = await new_tenant(), App("regional", tenant=acme.id, business_instance="eu")

    @acme.app.function("own.price")
    def price() -> int:
        return 1

    @regional.function("own.vat")
    def vat() -> int:
        return 19

    async def offered(client):
        return [executor.capability for executor in await client.executors() if executor.capability.startswith("own.")]

    await acme.serve(acme.app, regional)
    both = {"tasks": [task("price", "own.price"), task("vat", "own.vat")]}

    assert [done.result for done in (await eu.run(both)).tasks] == [1, 19]
    assert await offered(eu) == await offered(acme.alice) == ["own.price", "own.vat"]
    assert (await offered(us), await offered(zeta.alice)) == (["own.price"], [])
    assert await codes(us.submit(both)) == await codes(acme.alice.submit(both)) == ["business_instance_mismatch"]
    assert await codes(zeta.alice.submit(both)) == ["unknown_capability"] * 2
    with pytest.raises(Refused) as near_miss:
        await zeta.alice.submit({"tasks": [task("a", "own.prise")]})
    assert "own.price" not in str(near_miss.value)


async def test_an_instances_policy_binds_only_its_goals_and_is_hidden_from_the_others(acme, new_tenant, eu, us):
    zeta = await new_tenant()
    stop = {"policy_id": "stop", "rules": [{"rule_id": "all", "capability": "core.echo", "decision": "block"}]}
    await eu.apply_policy(stop | {"business_instance_id": "eu"})
    await acme.admin.apply_policy(POLICY)

    async def listed(client):
        return sorted(policy.policy_id for policy in await client.policies() if policy.scope != "platform")

    assert endings(await eu.run(QUICK)) == {"a": "blocked:policy_blocked"}
    for client in (us, acme.alice, zeta.alice):
        assert endings(await client.run(QUICK)) == {"a": "succeeded"}
    assert await listed(eu) == await listed(acme.admin) == ["house", "stop"]
    assert (await listed(us), await listed(zeta.admin)) == (["house"], [])
    assert (await us.test_policy(stop)).tried == 1
    for wider in ({}, {"business_instance_id": "eu"}, {"scope": "platform"}):
        with pytest.raises(Forbidden):
            await us.apply_policy(stop | wider)


async def test_the_versions_of_an_instances_policy_are_hidden_from_the_others(acme, eu, http_as):
    for rules in (POLICY["rules"], []):
        await eu.apply_policy({"policy_id": "own", "business_instance_id": "eu", "rules": rules})
    for instance, versions in (("eu", [1, 2]), (None, [1, 2]), ("us", [])):
        http = await http_as(acme, "vera", "viewer", business_instance_id=instance)
        assert [
            policy["version"] for policy in (await http.get("/v1/policies?policy_id=own")).json()["items"]
        ] == versions


async def test_a_key_limited_to_some_capabilities_reaches_no_other_by_any_way(acme):
    limited = await acme.client("bot", "submitter", capabilities=["core.e*"])
    beyond = task("b", "core.fail")
    goal = await limited.run(GATED)

    for tasks in (
        [beyond],
        [task("a", fallback={"required_capability": "core.fail"})],
        [task("a", remediation={"on": ["x"], "required_capability": "core.fail"})],
    ):
        assert await codes(limited.submit({"tasks": tasks})) == ["authority_exceeded"]
        replan = limited.replan(goal.goal_id, {"tasks": tasks}, trigger="policy_step", reason="more")
        assert await codes(replan) == ["authority_exceeded"]
    assert (await limited.run(QUICK)).status == "completed"


async def test_a_key_with_only_a_role_of_its_own_sees_and_decides_just_the_requests_that_name_it(acme):
    legal = await acme.client("lena", "legal")
    goal = await acme.alice.run({"tasks": [task("a", approval={"roles": ["legal"]}), task("b", approval_mode="hitl")]})

    [request] = await legal.approvals()
    assert (request.task_id, await legal.approval(request.approval_id)) == ("a", request)
    assert await codes(legal.goal(goal.goal_id)) == ["forbidden"]
    assert await codes(acme.admin.approve(request.approval_id)) == ["forbidden"]
    assert (await legal.approve(request.approval_id)).status == "approved"
