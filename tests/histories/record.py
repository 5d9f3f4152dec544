"""Record what today's workflow does: python -m tests.histories.record NAME"""

import asyncio
import gzip
import json
import sys
import tempfile
from pathlib import Path

from temporalio.client import Client as Temporal

from synedrix import Client
from synedrix.local import control
from tests.plans.support import task
from tests.tenants import eventually

SETTINGS = {"SYNEDRIX_HISTORY_EVENTS": "60", "SYNEDRIX_LINGER_SECONDS": "2", "SYNEDRIX_LEASE_SECONDS": "2"}


def sleep(name, seconds=0, **fields):
    return task(name, "core.sleep", input_payload={"seconds": seconds}, **fields)


async def play(stack):
    async with Client(stack=stack) as client:
        await client.run({"tasks": [task("a"), task("b", requires=["a"])]})
        await client.run({"tasks": [sleep("a"), sleep("b"), task("c", requires=["a", "b"])]})
        await client.run({"tasks": [sleep(f"t{n}", requires=[f"t{n - 1}"] if n else []) for n in range(12)]})
        flaky = task("a", "core.fail", input_payload={"times": 1}, retry={"max_attempts": 2, "backoff_ms": 100})
        await client.run({"tasks": [flaky, task("b", "core.wait", input_payload={"seconds": 0.3}, requires=["a"])]})

        goal = await client.run({"tasks": [task("a", approval_mode="hitl")]})
        await client.approve(goal.approvals[0].approval_id)
        await client.wait(goal.goal_id)

        goal = await client.run({"tasks": [task("a", "core.fail")]})
        await client.replan(goal.goal_id, {"tasks": [sleep("a")]}, trigger="recoverable_failure", reason="mended")
        await client.wait(goal.goal_id)

        goal = await client.submit({"tasks": [sleep("a", 60)]})
        for action in (client.pause, client.resume, client.cancel):
            await action(goal.goal_id)

        with control.extra_worker(stack, env=SETTINGS) as doomed:
            goal = await client.submit({"tasks": [sleep(f"t{n}", 1.5) for n in range(6)]})
            await anext(e async for e in client.events(goal.goal_id, follow=True) if e.event_type == "task.started")
            await asyncio.sleep(0.5)
            doomed.kill()
        await client.wait(goal.goal_id)


def anonymous(value):
    """Without the names of this machine's processes."""
    if isinstance(value, dict):
        renamed = {"name": "sticky"} if "normalName" in value else {}
        return {key: anonymous(item) for key, item in value.items() if key != "identity"} | renamed
    return [anonymous(item) for item in value] if isinstance(value, list) else value


async def record(path):
    with tempfile.TemporaryDirectory() as home, control.temporary(home=Path(home), env=SETTINGS) as stack:
        await play(stack)
        temporal = await Temporal.connect(stack.temporal_address)

        async def all_ended():
            return not (await temporal.count_workflows("ExecutionStatus = 'Running'")).count

        await eventually(all_ended)
        histories = temporal.list_workflows().map_histories()
        recorded = [[history.workflow_id, anonymous(history.to_json_dict())] async for history in histories]
    with gzip.open(path, "xt") as file:
        json.dump(recorded, file)


if __name__ == "__main__":
    asyncio.run(record(Path(__file__).with_name(f"{sys.argv[1]}.json.gz")))
