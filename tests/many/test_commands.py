"""The commands for many goals and for processes, run in this process."""

import asyncio
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from synedrix import Client, Conflict
from synedrix.cli import bulk, open_requests
from tests.cli.support import FAIL, LINGER
from tests.local.support import eventually
from tests.manuals import follow, write_files
from tests.plans.support import ref, task
from tests.processes.support import form, undoable, until


@pytest.fixture
def admin(act_as, local):
    act_as("ada", "admin")
    return local


def test_the_examples_of_the_manual_work(admin, tmp_path):
    write_files("many-goals.md", tmp_path)
    follow("many-goals.md", lambda line: admin(*shlex.split(line)[1:]))


@pytest.mark.parametrize(
    "line",
    ["cancel", "retry --search ' '", "pause g1 --label a:b", "resume --label a", "cancel --status completed"],
)
def test_a_command_that_names_no_goals_clearly_is_refused(admin, line):
    assert admin(*shlex.split(line)).status == 2


def test_filters_reach_every_page_and_one_failure_stops_nothing(admin, plan, monkeypatch):
    def results(*words):
        done = admin(*words, "--label", "batch:1", "--json")
        return done.status, [item["result"] for item in done.json["items"]]

    async def cancel(client, goal_id, **options):
        if goal_id == ids[1]:
            raise Conflict("not this one")
        return await real(client, goal_id, **options)

    ids = [admin("submit", plan(LINGER), "--label", f"batch:{n}", "--json").json["goal_id"] for n in (1, 1, 2, 1)]
    real = Client.cancel
    monkeypatch.setattr(bulk, "PAGE", 2)
    monkeypatch.setattr(Client, "cancel", cancel)

    assert results("pause", "--dry-run") == (0, ["done"] * 3)
    assert results("resume") == (0, ["left"] * 3)
    assert results("pause") == results("resume") == (0, ["done"] * 3)
    assert results("cancel") == (1, ["done", "failed", "done"])
    assert f"[1/1] {ids[1]} failed: not this one" in admin("cancel", "--label", "batch:1").out
    assert [goal["goal_id"] for goal in admin("list", "--status", "active", "--json").json["items"]] == [ids[2], ids[1]]


def test_a_server_that_ignores_labels_gets_nothing_cancelled(admin, plan, monkeypatch):
    real = Client.goals
    monkeypatch.setattr(Client, "goals", lambda client, labels, **filters: real(client, **filters))
    ids = [admin("submit", plan(LINGER), "--label", f"batch:{n}", "--json").json["goal_id"] for n in (1, 2)]

    items = admin("cancel", "--label", "batch:1", "--json").json["items"]

    assert [(item["goal_id"], item["result"]) for item in items] == [(ids[0], "done"), (ids[1], "left")]


def test_a_filter_reaches_sub_goals_only_as_the_option_says(admin, plan):
    def paused(*words):
        assert admin(*words, "--label", "batch:1").status == 0
        return [goal["paused"] for goal in admin("list", "--json").json["items"]]

    admin("submit", plan({"task_id": "steps", "tasks": [LINGER]}), "--label", "batch:1")
    eventually(lambda: len(admin("list", "--json").json["items"]) == 2)

    assert paused("pause") == [False, True]
    assert paused("pause", "--sub-goals") == [True, True]
    assert paused("resume", "--no-sub-goals") == [True, False]
    assert paused("resume", "--sub-goals") == [False, False]


def test_run_follows_an_undoing_and_shows_rounds(admin, plan):
    loop = task("loop", input_payload={"n": 1}, repeat=until("loop.result.n", 1, 5))
    done = admin("run", plan(loop, undoable("book", "core.echo"), FAIL | {"requires": ["loop", "book"]}))
    first, second = re.findall(r"^Goal (\w+)", done.out, re.MULTILINE)

    assert done.status == 1 and re.search(r"loop .* succeeded +1 round", done.out)
    assert f"status {second} --wait" in done.out and f"Undoes  {first}" in done.out
    assert "The goal is completed" in done.out
    assert admin("compensate", first, "--json").json["goal_id"] == second


def test_run_shows_a_form_that_waits_within_a_group(local, plan, stack, monkeypatch):
    def say(*lines):
        shown.extend(lines)
        [request_id] = re.findall(r" answer (\S+) JSON", "\n".join(lines))
        answers.append(pool.submit(answer, request_id))

    def answer(request_id):
        async def send():
            async with Client(stack=stack) as client:
                await client.answer(request_id, {"vat": 19})

        asyncio.run(send())

    shown, answers = [], []
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(open_requests, "SECONDS", 0.05)
    monkeypatch.setattr(open_requests, "say", say)
    ask = form("rate", approval={"escalate": [{"after_ms": 3_600_000, "roles": ["finance"]}]})
    with ThreadPoolExecutor() as pool:
        done = local("run", plan({"task_id": "tax", "tasks": [ask], "output": ref("rate.result.answer")}))

    assert (done.status, [each.result() for each in answers]) == (0, [None])
    assert re.search(r"Question +Which rate\?.*Deputies +finance, from ", " ".join(shown))


def test_a_message_is_listed_until_it_is_taken_and_starts_its_trigger(admin, plan):
    made = admin("triggers", "add", "ordered", plan(task("a", input_payload={"n": ref("goal.input.n")})), "--json").json
    sent = ("send", "ordered", "--payload", '{"n": 1}', "--message-id", "m1")
    assert "was sent. No task" in admin(*sent).out and "was sent before" in admin(*sent).out

    [goal] = admin("list", "--json").json["items"]
    assert "ordered (m1), from ada" in admin("status", goal["goal_id"]).out
    assert goal["goal_id"] in admin("triggers", "list").out and "m1" in admin("messages", "--name", "ordered").out
    admin("triggers", "remove", made["trigger_id"])
    assert admin("triggers", "list").out == "There is no trigger.\n"
