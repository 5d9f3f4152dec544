import re
import signal
import subprocess
from decimal import Decimal
from pathlib import Path

from synedrix.domain.values import encode
from tests.cli.support import ECHO, FAIL, LINGER, SIGN, SYNEDRIX, environment, on_terminal

AWKWARD = "[bold]x[/bold] :smile: \x1b[2J\u202e"
SHOWN = r"[bold]x[/bold] :smile: \u001b[2J\u202e"


def test_run_prints_a_plain_line_for_each_change_and_then_the_output(local, plan):
    done = local("run", plan(ECHO, output={"$from": "echo.result.said"}), "--input", '{"say": "hello"}')
    assert (done.status, done.err) == (0, "")
    assert re.search(r"^\d\d:\d\d:\d\d  echo succeeded$", done.out, re.MULTILINE)
    assert done.out.endswith('1 succeeded.\n  Output  "hello"\n')
    assert "\x1b" not in done.out


def test_numbers_keep_every_digit(local, plan):
    numbers = "[123456789012345678901234567890, 0.10000000000000000000000001]"
    done = local("run", plan(ECHO), "--input", f'{{"say": {numbers}}}', "--json")
    assert done.json["tasks"][0]["result"]["said"] == [
        123456789012345678901234567890,
        Decimal("0.10000000000000000000000001"),
    ]


def test_the_servers_refusal_points_at_the_files_line(local):
    Path("plan.yaml").write_text("tasks:\n  - task_id: a\n    required_capability: core.ecko\n")
    for name in ("run", "submit"):
        done = local(name, "plan.yaml")
        assert done.status == 2
        assert done.err.startswith("plan.yaml:3  unknown_capability: ")


def test_a_failed_goal_exits_1_and_points_at_the_root_cause(local, plan):
    done = local("run", plan(SIGN | {"requires": ["fail"]}, FAIL))
    assert done.status == 1
    assert "out of stock" in done.out
    goal_id = re.search(r" why (\S+) fail$", done.out, re.MULTILINE)[1]
    assert (local("status", goal_id).status, local("status", goal_id, "--wait").status) == (0, 1)
    why = local("why", goal_id, "sign")
    assert re.search(r"^  \d\. .* NO .*fail", why.out, re.MULTILINE)
    assert local("why", goal_id, "sign", "--json").json["reason"]["code"] == "upstream_failed"


def test_users_text_is_never_markup_or_a_control_sequence(local, plan):
    tasks = FAIL | {"input_payload": {"message": AWKWARD}}, SIGN | {"input_payload": {"a": AWKWARD}}
    done = local("run", plan(*tasks, purpose=AWKWARD))
    assert done.out.count(SHOWN) == 3
    goal_id = done.out.split()[1]
    local("pause", goal_id, "--reason", AWKWARD)
    for arguments in (["status", goal_id], ["events", goal_id], ["approvals", "--goal", goal_id], ["list"]):
        shown = local(*arguments).out
        assert SHOWN in shown
        assert shown.replace("\n", "").isprintable()
    assert local("status", goal_id, "--json").json["purpose"] == AWKWARD


def test_an_idempotency_key_gives_one_goal_and_refuses_another_body(local, plan, tenant):
    options = ["submit", plan(ECHO), "--idempotency-key", f"{tenant} für 東京 100%", "--json", "--input"]
    first, again, other = (local(*options, f'{{"say": {number}}}') for number in (1, 1, 2))
    assert first.json["goal_id"] == again.json["goal_id"]
    assert (other.status, other.json["errors"][0]["code"]) == (2, "conflict")


def test_pause_resume_and_cancel(local, plan):
    goal_id = local("submit", plan(LINGER), "--json").json["goal_id"]
    assert f"resume {goal_id}" in local("pause", goal_id, "--reason", "lunch").out
    assert local("status", goal_id, "--wait").status == 3
    assert local("resume", goal_id, "--json").json["graph"]["status"] == "active"
    assert local("cancel", goal_id).status == 0
    assert local("status", goal_id, "--wait", "--json").json["graph"]["status"] == "cancelled"


def test_list_is_paged_and_filtered(local, act_as, plan):
    act_as("ann", "submitter")
    assert local("list").out == "There are no such goals.\n"
    ids = [local("run", plan(task), "--json").json["goal_id"] for task in (FAIL, SIGN, FAIL)]
    first = local("list", "--limit", "2", "--json").json
    rest = local("list", "--limit", "2", "--cursor", first["next_cursor"], "--json").json
    assert [goal["goal_id"] for goal in first["items"] + rest["items"]] == ids[::-1]
    assert [line.split()[0] for line in local("list", "--status", "suspended").out.splitlines()] == ["GOAL", ids[1]]


def test_an_id_that_names_nothing_is_not_found(local):
    for goal_id in ("nothing", "", "..", "a/plan", "a?b#c", "\udcff"):
        done = local("status", goal_id, "--json")
        assert (done.status, done.json["errors"][0]["code"]) == (2, "not_found"), goal_id


def test_a_replan_is_previewed_then_made_and_the_old_version_stays_readable(local, plan):
    goal_id = local("run", plan(ECHO, FAIL, input={"say": 1}), "--json").json["goal_id"]
    repaired = local("status", goal_id, "--plan").json
    repaired["tasks"][1]["required_capability"] = "core.echo"
    Path("repaired.json").write_bytes(encode(repaired))
    replan = ["replan", goal_id, "repaired.json", "--trigger", "recoverable_failure", "--reason", "restocked"]

    preview = local(*replan, "--dry-run").out
    assert re.search(r"Changed +fail \(.*required_capability", preview)
    assert re.search(r"Kept +echo", preview)
    assert local(*replan, "--expected-version", "7", "--json").json["errors"][0]["code"] == "conflict"
    assert local(*replan, "--json").json["graph"]["graph_version"] == 2
    assert local("status", goal_id, "--wait").status == 0
    assert local("status", goal_id, "--version", "1", "--json").json["graph"]["status"] == "failed"
    # The first version's ending does not stop a follower.
    types = [event["event_type"] for event in local("events", goal_id, "--follow", "--json").json["items"]]
    assert types.index("goal.failed") < types.index("goal.completed")
    assert local("events", goal_id, "--follow", "--after", len(types)).out == ""


def test_events_follows_through_a_suspension_to_the_end(local, plan, stack):
    goal = local("run", plan(SIGN), "--json").json
    command = [*SYNEDRIX, "events", goal["goal_id"], "--follow"]
    with subprocess.Popen(command, env=environment(stack.home), stdout=subprocess.PIPE, text=True) as follower:
        lines = [follower.stdout.readline() for _ in range(goal["event_count"])]
        local("approve", goal["approvals"][0]["approval_id"])
        lines += follower.stdout.readlines()
    assert follower.returncode == 0
    assert [int(line.split()[0]) for line in lines] == list(range(1, len(lines) + 1))
    assert "goal.completed" in lines[-1]


def test_a_large_goal_fits_a_terminal_and_ctrl_c_leaves_it_running(local, plan, stack):
    many = [{"task_id": f"t{number}", "required_capability": "core.echo"} for number in range(300)]
    with on_terminal(environment(stack.home), "run", plan(*many, LINGER)) as terminal:
        terminal.expect("300/301")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish() == 130
    frames = terminal.text.split("\x1b[2K")
    assert max(frame.count("\n") for frame in frames) < 24
    assert "linger" in terminal.text
    assert "Traceback" not in terminal.text
    goal_id = re.search(r" cancel ([\w-]+)", terminal.text)[1]
    assert len(local("status", goal_id).out.splitlines()) < 10
    assert len(local("status", goal_id, "--all").out.splitlines()) > 301
    assert local("cancel", goal_id, "--json").json["graph"]["status"] == "cancelled"
