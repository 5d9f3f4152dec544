"""Content is stored once, in one table, and a repair stores only what it changed."""

import pytest

from synedrix import Context, TaskError
from synedrix.domain.audit import chain
from synedrix.domain.errors import TooLarge
from synedrix.domain.values.documents.json_text import read_json
from synedrix.services.runtime import open_runtime
from synedrix.store import records
from synedrix.store import state as stored
from tests.plans.support import cond, task
from tests.tenants import endings

MARK = "Zq7canary"
MEGABYTE = 1_000_000


async def tables_holding(superuser, text):
    tables = await superuser.fetch(
        "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('runtime', 'platform')"
    )
    return {
        name
        for (name,) in tables
        if await superuser.fetchval(f"SELECT EXISTS (SELECT FROM {name} t WHERE strpos(t::text, $1) > 0)", text)
    }


async def test_content_is_in_the_payloads_alone_and_the_chain_verifies_without_them(acme, superuser):
    @acme.app.tool("send", side_effect_class="high")
    def send(ctx: Context, text: str):
        ctx.emit("mail.sent", {"text": text})
        return {"sent": text}

    @acme.app.function("complain")
    def complain(text: str):
        raise TaskError("bad", f"{text} is bad")

    await acme.serve()
    given = {"text": {"$from": "goal.input.text"}}
    tasks = [
        task("send", "send", input_payload=given, purpose=f"{MARK} task"),
        task("fail", "complain", input_payload=given, fallback={"required_capability": "core.echo"}),
        task("each", for_each={"items": [f"{MARK} item"], "max_items": 1}, input_payload={"it": {"$from": "item"}}),
        task("never", when=cond("goal.input.text", "eq", f"{MARK} other")),
    ]
    plan = {"purpose": f"{MARK} goal", "tasks": tasks, "output": {"$from": "send.result"}}
    goal = await acme.alice.run(plan, input={"text": f"{MARK} input"})
    await acme.bob.approve((await acme.request(goal)).approval_id, comment=f"{MARK} comment")
    goal = await acme.alice.wait(goal.goal_id)

    assert goal.output == {"sent": f"{MARK} input"}
    assert await tables_holding(superuser, MARK) == {"runtime.payloads"}
    whole = await acme.admin.verify_audit(goal.goal_id)
    assert (whole.valid, whole.erased) == (True, False)

    await superuser.execute("SET session_replication_role = replica")
    await superuser.execute("DELETE FROM runtime.payloads WHERE tenant_id = $1", acme.id)
    export = (await acme.admin.export_audit(goal.goal_id)).decode()
    erased = chain.verify(read_json(export))

    assert MARK not in export
    assert (erased.valid, erased.erased, erased.head) == (True, True, whole.head)


async def test_a_changed_payload_breaks_the_record(acme, superuser):
    goal = await acme.alice.run({"tasks": [task("a", input_payload={"amount": 10})]})
    await superuser.execute("SET session_replication_role = replica")
    await superuser.execute(
        """UPDATE runtime.payloads SET text = '{"amount":99}' WHERE tenant_id = $1 AND text = '{"amount":10}'""",
        acme.id,
    )

    assert [problem.code for problem in (await acme.admin.verify_audit(goal.goal_id)).problems] == ["outcome_changed"]


async def test_text_that_looks_like_a_reference_stays_text(acme):
    first = await acme.alice.run({"tasks": [task("a", input_payload={"secret": MARK})]})
    [(name,)] = await acme.rows("SELECT payload_id FROM runtime.payloads WHERE text = $1", f'{{"secret":"{MARK}"}}')
    values = {"bare": "\x01" + name, "large": ["\x01" + name, "\x02" + name, "x" * 5000]}
    plan = {"tasks": [task("a", input_payload=values, approval_mode="hitl")], "output": {"$from": "a.result"}}

    goal = await acme.alice.run(plan)
    assert goal.approvals[0].input == values
    await acme.bob.approve(goal.approvals[0].approval_id)

    assert (await acme.alice.wait(goal.goal_id)).output == values
    for each in (first, goal):
        assert (await acme.admin.verify_audit(each.goal_id)).valid


async def test_a_megabyte_that_300_tasks_read_is_stored_once(acme):
    @acme.app.function("make", inline=True)
    async def make():
        return {"text": MARK.ljust(MEGABYTE, "x")}

    @acme.app.function("measure", inline=True)
    async def measure(text: str, n: int):
        return len(text) + n

    await acme.serve()
    text = {"$from": "make.result.text"}
    readers = [task(f"r{n}", "measure", input_payload={"text": text, "n": n}) for n in range(300)]

    goal = await acme.alice.run({"tasks": [task("make", "make"), *readers], "output": {"$from": "r299.result"}})

    assert (goal.status, goal.output) == ("completed", MEGABYTE + 299)
    [(copies, size)] = await acme.rows(
        "SELECT count(*) FILTER (WHERE strpos(text, $1) > 0), sum(length(text)) FROM runtime.payloads", MARK
    )
    assert copies == 1 and size < 1.2 * MEGABYTE
    assert goal.large_inputs_left_out and (goal.task("make").input, goal.task("r0").input) == ({}, None)
    assert (await acme.admin.verify_audit(goal.goal_id)).valid


async def test_a_view_whose_results_are_past_the_limit_is_refused(acme):
    goal = await acme.alice.run({"tasks": [task("a", input_payload={"text": "x" * 50_000})]})

    async with acme.db.tenant(acme.id) as tx:
        with pytest.raises(TooLarge, match="SYNEDRIX_MAX_ANSWER_BYTES"):
            await records.view(tx, goal.goal_id, None, None, 40_000, even_if_active=True)
    assert not goal.large_inputs_left_out


@pytest.mark.parametrize(("size", "kept"), [(10, True), (600_000, False)])
async def test_the_cache_keeps_no_state_that_is_larger_than_its_bound(acme, settings, size, kept):
    plan = {"tasks": [task("a", "core.wait", input_payload={"seconds": 600})]}
    goal = await acme.alice.submit(plan, input={"text": "x" * size})

    async with open_runtime(settings.model_copy(update={"cache_bytes": 500_000})) as rt:
        first, second = [(await rt.ledger.change(acme.id, goal.goal_id, lambda step: step.state)).value for _ in "12"]

    assert (first is second) == kept
    await acme.alice.cancel(goal.goal_id)


async def test_hundreds_of_fallbacks_all_take_over_and_each_stores_only_its_own_task(acme, db):
    @acme.app.function("broken", inline=True)
    async def broken(n: int):
        raise TaskError("down", "it is down")

    await acme.serve()
    count, fallback = 200, {"required_capability": "core.echo"}
    given = {"n": {"$from": "first.result.n"}}
    tasks = [task(f"t{n}", "broken", input_payload=given, fallback=fallback) for n in range(count)]
    last = task("last", input_payload={"n": {"$from": "t7.result.n"}})

    goal = await acme.alice.run({"tasks": [task("first", input_payload={"n": 4}), *tasks, last]})

    assert (goal.status, goal.graph.graph_version) == ("completed", count + 1)
    assert set(endings(goal).values()) == {"succeeded"} and len(goal.tasks) == count + 2
    [(rows,)] = await acme.rows("SELECT count(*) FROM runtime.tasks")
    assert rows < 6 * count
    halfway = await acme.alice.goal(goal.goal_id, version=count // 2 + 1)
    assert sum(each.required_capability == "broken" for each in halfway.tasks) == count // 2
    assert len(halfway.edges) == len(goal.edges) == count + 1
    async with db.tenant(acme.id) as tx:
        state = (await stored.load(tx, goal.goal_id, None, lock=False)).state
    assert state.structure.graph_hash == goal.graph.graph_hash
    assert {each.status for each in state.tasks.values()} == {"succeeded"}
    assert {each["required_capability"] for each in state.structure.plan()["tasks"]} == {"core.echo"}
    assert (await acme.admin.verify_audit(goal.goal_id)).valid
