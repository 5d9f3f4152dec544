"""The specification's invariants of the memory control plane, and its two cases."""

import asyncpg
import pytest

from synedrix.agents import assistants
from synedrix.store import memories
from synedrix.testing import ScriptedModel, ToolCall
from tests.agents.desk import Desk, told, turns
from tests.memory.support import calling, erase, recall, remember
from tests.plans.support import ref, task
from tests.tenants import endings

FACT = "Parcels to Zoë's island need a customs form"
RECALL = ToolCall("core.memory.recall", query="customs for a parcel")


async def test_only_the_curator_may_write_durable_memory(desk):
    record_id = await remember(desk.alice, FACT)

    for table in ("memories", "memory_words"):
        for write in ("INSERT INTO {0} (tenant_id) VALUES ('x')", "UPDATE {0} SET shelf = 'x'", "DELETE FROM {0}"):
            with pytest.raises(asyncpg.InsufficientPrivilegeError, match="permission denied"):
                await desk.tenant.rows(write.format(f"runtime.{table}"))

    [goal] = (await desk.alice.goals()).items
    [event] = await desk.events(goal, "memory.record.committed")
    assert (event.source_id, event.entity_id) == ("os-agt-010", record_id)
    assert "customs" not in event.model_dump_json()


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("core.memory.recall", tiers=["semantic", "profile"], subject="zoë"),
        ToolCall("core.memory.propose", content="x", tier="procedural"),
    ],
    ids=["recall", "proposal"],
)
async def test_the_broker_decides_before_the_store_is_asked_and_its_denial_is_final(desk, call, monkeypatch):
    asked = []
    for name in ("recall", "find", "curate"):
        monkeypatch.setattr(memories, name, lambda *arguments: asked.append(arguments))
    await desk.serve(model := turns(call, RECALL), recall=["semantic"], propose=["episodic"])

    goal = await desk.run(retry={"max_attempts": 3})

    assert (endings(goal), asked, len(model.requests)) == ({"a": "blocked:policy_blocked"}, [], 1)
    assert [event.source_id for event in await desk.events(goal, "memory.access.denied")] == ["os-agt-012"]


def test_a_memory_tool_without_tiers_is_refused_where_it_is_declared(desk):
    with pytest.raises(ValueError, match="needs tiers, in recall"):
        desk.declare(turns(), tools=["core.memory.recall"])


async def test_reading_goals_is_no_way_round_the_broker_or_into_another_instances_lessons(desk):
    await remember(desk.alice, FACT, "profile", subject="zoë")
    recalled = await desk.alice.run(calling("core.memory.recall", subject="zoë"))
    await desk.alice.run(calling("core.echo", said="island") | {"business_instance_id": "eu"})

    for plan in (calling("core.goals.outcomes"), calling("core.goals.read", goal_id=recalled.goal_id)):
        goal = await desk.alice.run(plan)
        assert goal.status == "completed" and "island" not in repr(goal.output)


async def test_consolidation_proposes_after_a_critique_and_cannot_write(desk):
    await desk.alice.run({"tasks": [task("a", "core.fail", input_payload={"message": "no customs form"})]})
    vague, lesson = ({"proposals": [{"tier": "procedural", "content": text}]} for text in ("Be careful", FACT))
    write = ToolCall("core.memory.propose", content="by the back door")
    critiques = [{"score": score, "notes": "say how"} for score in (0, 1)]
    model = ScriptedModel([[ToolCall("core.goals.outcomes"), write], vague, critiques[0], lesson, critiques[1]])
    await desk.tenant.serve(assistants(model, tenant=desk.tenant.id))

    goal = await desk.alice.run({"recipe": "os.consolidate"})

    assert "no customs form" in repr(model.requests[1])
    assert len(await desk.events(goal, "agent.tool.unauthorized")) == 1
    assert (goal.approvals[0].input["content"], await recall(desk.alice)) == (FACT, [])
    assert (await desk.decide(goal)).status == "completed"
    assert await recall(desk.alice) == [FACT]


async def test_recall_is_a_tool_in_the_active_set_and_nothing_is_injected(desk):
    await remember(desk.alice, FACT)
    await desk.serve(model := turns(RECALL), recall=["semantic"])

    goal = await desk.run(input_payload={"question": "A parcel, and customs?"}, active_tool_set=["tool:mail-send"])

    assert len(await desk.events(goal, "agent.tool.unauthorized")) == 1
    assert "island" not in repr(model.requests) and "recall" not in repr(model.offered)


async def test_erasure_leaves_a_tombstone_with_its_lineage(desk):
    record_id = await remember(desk.alice, FACT, "profile", subject="zoë")
    lineage = "SELECT record_id, goal_id, task_id, correlation_id, causation_id, created_at FROM runtime.memories"
    before = await desk.tenant.rows(lineage)

    goal = await erase(desk.tenant, record_id)

    assert [event.entity_id for event in await desk.events(goal, "memory.record.erased")] == [record_id]
    assert await desk.tenant.rows(lineage) == before
    [tombstone] = await desk.tenant.rows(
        "SELECT content, words::text, shelf, erased_at > created_at FROM runtime.memories"
    )
    assert tuple(tombstone) == (None, None, None, True)
    assert await desk.tenant.rows("SELECT FROM runtime.memory_words") == []
    revival = await desk.alice.run(calling("core.memory.promote", record_id=record_id, tier="semantic"))
    assert (revival.status, await recall(desk.alice, subject="zoë")) == ("failed", [])


async def test_no_record_changes_tier_without_an_event_that_inherits_the_lineage(desk):
    record = {"record_id": ref("note.result.record_id")}
    tasks = [
        task("note", "core.memory.propose", input_payload={"content": FACT, "tier": "working"}),
        task("keep", "core.memory.promote", input_payload=record | {"tier": "episodic"}),
        task("distil", "core.memory.promote", input_payload=record | {"tier": "semantic"}, requires=["keep"]),
    ]

    goal = await desk.alice.run({"tasks": tasks})

    events = {event.event_id: event for event in await desk.tenant.events(goal)}
    promotions = await desk.events(goal, "memory.record.promoted")
    assert [(e.payload["from_tier"], e.payload["tier"]) for e in promotions] == [
        ("working", "episodic"),
        ("episodic", "semantic"),
    ]
    assert {event.correlation_id for event in promotions} == {goal.correlation_id}
    order = [each.sequence for event in promotions for each in (events[event.causation_id], event)]
    assert order == sorted(set(order))
    assert [await recall(desk.alice, "parcel", tiers=[tier]) for tier in ("episodic", "semantic")] == [[], [FACT]]


async def test_an_agent_recalls_what_an_earlier_goal_learned_and_another_tenants_cannot(desk, new_tenant):
    learner = turns(ToolCall("core.memory.propose", content=FACT))
    desk.app.agent("learn", agent_id="sup-agt-002", model=learner, propose=["semantic"], decision_scope="execute")
    other, ours, theirs = Desk(await new_tenant()), turns(RECALL), turns(RECALL)
    await desk.serve(ours, recall=["semantic"])
    await other.serve(theirs, recall=["semantic"])
    earlier = await desk.alice.run(calling("learn", question="What went wrong?"))

    goal, _ = await desk.run(), await other.run()

    assert FACT in told(ours)[0] and earlier.goal_id in told(ours)[0]
    assert told(theirs) == ["[]"]
    [granted] = await desk.events(goal, "memory.access.granted")
    assert (granted.source_id, len(granted.payload["record_ids"])) == ("os-agt-012", 1)
