import secrets
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate

from synedrix.agents.checkpoints import PostgresCheckpoints
from synedrix.domain.scheduling.work import Lease, LeaseLost
from synedrix.services.scheduling.asks import ANSWERS
from synedrix.store import checkpoints
from tests.agents.desk import MAIL, REFUND, turns


def saver_of(db, tenant_id, lease=None):
    """Without a lease, nothing is fenced."""

    async def ask(topic, **given):
        if lease:
            return await ANSWERS[topic](SimpleNamespace(rt=SimpleNamespace(db=db), lease=lease), **given)
        async with db.tenant(tenant_id) as tx:
            return await getattr(checkpoints, topic.removeprefix("checkpoint."))(tx, **given)

    return PostgresCheckpoints(ask)


async def test_the_checkpointer_passes_langgraphs_conformance_suite(db):
    @checkpointer_test(name="Synedrix")
    async def saver():
        yield saver_of(db, f"t-{secrets.token_hex(4)}")

    report = await validate(saver)

    assert [failure for result in report.results.values() for failure in result.failures] == []
    assert report.passed_all_base()
    assert sum(result.tests_passed for result in report.results.values()) >= 58


async def test_a_thread_is_its_tenants_alone_and_a_worker_without_the_lease_cannot_write_it(desk, new_tenant, db):
    await desk.serve(turns(REFUND))
    goal = await desk.run()
    ((thread_id,),) = await desk.tenant.rows("SELECT thread_id FROM runtime.agent_invocations")
    thread = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    stale = saver_of(db, desk.tenant.id, Lease(desk.tenant.id, goal.executions[0].execution_id, "old"))

    assert await stale.aget_tuple(thread)
    assert not await saver_of(db, (await new_tenant()).id).aget_tuple(thread)
    with pytest.raises(LeaseLost):
        await stale.aput(thread, empty_checkpoint(), {}, {})


async def test_the_text_of_a_nodes_exception_reaches_no_checkpoint(desk):
    # Only an agent that has acted keeps its checkpoints when it fails.
    await desk.serve(turns(MAIL, ValueError("sk-secret")))

    assert (await desk.run()).status == "failed"

    parts = [row[0] for row in await desk.tenant.rows("SELECT data FROM runtime.checkpoint_parts")]
    assert any(b"ValueError" in part for part in parts) and not any(b"sk-secret" in part for part in parts)
