"""Each release's own client reads what it has never heard of."""

import asyncio
import json
import os
import sys

import pytest

from tests.engine.lab import rule
from tests.plans.support import ref, task
from tests.processes.support import DAY_MS, ended, form, receive, timer, undoable, until
from tests.released import reading
from tests.released.installation import RELEASES, losses, read
from tests.tenants import eventually

FOLLOWED_UP = {"roles": ["finance"], "remind_every_ms": DAY_MS, "escalate": [{"after_ms": 1, "roles": ["cfo"]}]}
PROCESS = [
    undoable("first"),
    undoable("loop", input_payload={"name": ref("item")}, repeat=until("item", 1, 5), requires=["first"]),
    {"task_id": "group", "tasks": [undoable("inner")], "requires": ["loop"]},
    receive("paid", race="r"),
    form("rate", race="r", approval=FOLLOWED_UP),
    timer("late", 3600, race="r"),
    task("last", "core.fail", requires=["group", "paid"]),
]


async def use_every_feature(lab):
    """All of it is then at rest."""
    await lab.rules(rule("big", "require_approval", "pay", approval=FOLLOWED_UP))
    bank, cfo = await lab.client("bank", "sender"), await lab.client("cleo", "cfo", "sender")
    waits = {"tasks": [receive("paid", key=ref("goal.scheduled_for"))], "labels": {"team": "sales"}}
    schedule = await lab.alice.add_schedule(waits, cron="0 0 29 2 *", overlap="skip", catch_up_ms=DAY_MS)
    assert [(await lab.alice.run_schedule(schedule.schedule_id)).state for _ in range(2)] == ["started", "skipped"]
    await lab.alice.pause_schedule(schedule.schedule_id)
    await lab.alice.add_trigger("ordered", {"tasks": [task("echo")]})
    await bank.send("ordered")
    undone = await lab.submit(*PROCESS, labels={"team": "sales"})
    await bank.send("paid", "7")
    await ended(lab, (await ended(lab, undone.goal_id)).compensation_goal_id)

    strict = receive("paid", key="8", schema={"required": ["amount"]})
    forms = [form(name, approval=FOLLOWED_UP) for name in ("filled", "open")]
    goal = await lab.submit(strict, *forms, task("deputy", "pay"), task("waits", "pay"), compensate="manual")
    await bank.send("paid", "8")

    async def escalated():
        requests = await cfo.approvals(goal_id=goal.goal_id)
        return len(requests) == 4 and {request.task_id: request.approval_id for request in requests}

    requests = await eventually(escalated)
    await cfo.answer(requests["filled"], {"vat": 19})
    await cfo.approve(requests["deputy"])
    await lab.until(goal, lambda view: view.task("deputy").status == "succeeded")


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
async def test_a_released_client_reads_what_todays_does(lab, release, tmp_path):
    for name, text in json.loads(read(release / "client.json.gz")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    await use_every_feature(lab)
    keys = [(await lab.key("old", *roles)).api_key for roles in (["admin", "sender"], ["sender"])]
    env = os.environ | {"PYTHONPATH": str(tmp_path), "SYNEDRIX_URL": lab.stack.api_url, "KEYS": " ".join(keys)}

    program = await asyncio.create_subprocess_exec(
        sys.executable, "-P", reading.__file__, env=env, stdout=asyncio.subprocess.PIPE
    )
    today, (printed, _) = await asyncio.gather(reading.read_everything(lab.admin), program.communicate())

    assert program.returncode == 0
    report = json.loads(printed)
    then, as_a_sender = report["answers"]
    assert report["source"].startswith(str(tmp_path))
    assert (losses(then, today), as_a_sender) == ([], "Forbidden")
    assert [len(then[part]) for part in ("goals", "inbox", "schedules")] == [7, 2, 1]
    assert {event["event_type"] for goal in then["goals"] for event in goal["events"]} >= {
        "goal.compensation_started",
        "task.round_started",
        "task.message_received",
        "task.message_refused",
        "approval.escalated",
    }
