"""A process that could not work is refused before anything runs, with its line and its cure."""

import socket
from textwrap import dedent

import pytest

from synedrix.domain.plans.compiler import compile_plan
from tests.plans.support import ALICE, LIMITS, compiled, problem, read, ref, refusal, task
from tests.rules.support import AMOUNT, done, receive
from tests.rules.world import CATALOG, World

A, B = ("- task_id: a\n  required_capability: note\n", "- task_id: b\n  required_capability: note\n")
WAITS = "- task_id: paid\n  required_capability: core.receive\n  input_payload: {name: paid}\n"
ASKS = "- task_id: a\n  required_capability: core.ask\n  input_payload: {question: Why, schema: {}}\n"
RACES = WAITS + "  race: first\n"
UNTIL = "until: {source: item, op: ge, value: 2}"

# The tasks of a plan, with `#!` on the line at fault, and part of what is said of it.
BAD = {
    "a loop with no bound": (A + f"  repeat: {{{UNTIL}}} #!", '"max_times" is required'),
    "a loop with no real bound": (A + f"  repeat:\n    {UNTIL}\n    max_times: {10**15} #!", "the limit of 20,000"),
    "a loop that no round can end": (
        WAITS + A + "  repeat:\n    max_times: 5\n    until: {source: paid.status, op: eq, value: succeeded} #!",
        "put the two in a race",
    ),
    "a first round with no round before": (
        A + f"  repeat: {{{UNTIL}, max_times: 5}}\n  input_payload: {{cursor: {{$from: a.result.next}}}} #!",
        "Add a default",
    ),
    "a loop over a list": (
        A + f"  for_each: {{items: [1], max_items: 1}}\n  repeat: {{{UNTIL}, max_times: 5}} #!",
        "put one of them on a group",
    ),
    "a compensation that reads a later task": (
        A
        + "  compensation:\n    required_capability: note\n    input_payload: {of: {$from: b.result}} #!\n"
        + B
        + "  requires: [a]",
        "Read a.result or a.input",
    ),
    "a compensation that nobody offers": (A + "  compensation: {required_capability: noet} #!", 'Did you mean "note"'),
    "a compensation that could repeat its effect": (
        A + "  compensation:\n    required_capability: wire\n    retry: {max_attempts: 2} #!",
        "Remove retry",
    ),
    "a compensation with an empty approval": (
        A + "  compensation:\n    required_capability: note\n    approval: #!",
        "Write approval: {}",
    ),
    "a compensation that is a group": (A + "  compensation: {required_capability: core.group} #!", "name a recipe"),
    "a compensation beside a fallback": (
        A + "  compensation: {required_capability: note}\n  fallback: {required_capability: pay} #!",
        "Put each in a task of its own",
    ),
    "a side effect in a race": (RACES + A + "  race: first #!", "Let it require the task that waits"),
    "a fallback's side effect in a race": (
        RACES + ASKS + "  fallback: {required_capability: note}\n  race: first #!",
        "cannot be in a race",
    ),
    "a group's side effect in a race": (
        RACES + "- task_id: g\n  tasks: [{task_id: a, required_capability: note}]\n  race: first #!",
        "cannot be in a race",
    ),
    "a side effect that a group declares, in a race": (
        RACES + "- task_id: g\n  tasks: [{task_id: a, required_capability: slow, side_effect_class: low}]\n"
        "  race: first #!",
        "cannot be in a race",
    ),
    "a race of one": (WAITS + "  race: first #!", 'no other task is in "first"'),
    "a rival that can never win": (RACES + ASKS + "  race: first\n  requires: [paid] #!", "from the race"),
    "a misspelling two groups down": (
        """\
        - task_id: g
          tasks:
            - task_id: h
              tasks:
                - task_id: a
                  required_capability: noet #!
        """,
        'Did you mean "note"',
    ),
    "a group that reads a task outside it": (
        A + "- task_id: g\n  tasks:\n    - {task_id: b, required_capability: note, requires: [a]} #!",
        "Pass any other value in its input_payload",
    ),
    "a group that reads what it is not given": (
        """\
        - task_id: g
          input_payload: {name: Ada}
          tasks:
            - task_id: a
              required_capability: note
              input_payload: {to: {$from: goal.input.nmae}} #!
        """,
        'Did you mean "name"',
    ),
    "a cycle in a group": (
        "- task_id: g\n  tasks:\n    - {task_id: a, required_capability: note, after: [a]} #!",
        "wait for each other",
    ),
    "an empty group": ("- task_id: g\n  tasks: [] #!", "at least one task"),
    "an output with no group": (A + "  output: 1 #!", "only a group"),
    "a retry of a group": (
        "- task_id: g\n  tasks: [{task_id: a, required_capability: note}]\n  retry: {max_attempts: 2} #!",
        "Put retry on its tasks",
    ),
    "a retry of a wait that cannot fail": (WAITS + "  retry: {max_attempts: 2} #!", "Add timeout_ms"),
    "a wait with a side effect": (WAITS + "  side_effect_class: low #!", "only waits"),
    "a message that nobody can send": (WAITS.replace("paid}", 'paid, key: "7\\n"} #!'), "does not match"),
    "a quorum on a form": (ASKS + "  approval: {quorum: 2} #!", "one person answers"),
    "an approval mode on a form": (ASKS + "  approval_mode: hitl #!", "Remove this"),
    "a reminder after the timeout": (
        ASKS + "  timeout_ms: 1000\n  approval: {remind_every_ms: 1000} #!",
        "Raise timeout_ms",
    ),
    "a deputy after the expiry": (
        A + "  approval: {expires_in_ms: 5, escalate: [{after_ms: 5, roles: [boss]}]} #!",
        "Raise expires_in_ms",
    ),
    "a deputy who may decide already": (
        A + "  approval: {escalate: [{after_ms: 5, roles: [approver]}]} #!",
        "Name another role",
    ),
    "a schema that is no schema": (ASKS.replace("{}}", "{required: amount}} #!"), 'is not of type "array"'),
}


@pytest.mark.parametrize(("tasks", "cure"), BAD.values(), ids=BAD)
def test_it_is_refused_with_its_line_and_its_cure(tasks, cure):
    document = read(text := "tasks:\n" + dedent(tasks))

    def compile_it():
        with document.placing():
            compile_plan(document.value, ALICE, CATALOG, LIMITS)

    [only] = refusal(compile_it)

    assert only.line == text[: text.index("#!")].count("\n") + 1
    assert cure in only.message


def test_groups_cannot_be_nested_without_end():
    written = task("a")
    for _ in range(LIMITS.max_sub_goal_depth + 1):
        written = {"task_id": "g", "tasks": [written]}

    assert "nested deeper than the limit" in problem(written, catalog=CATALOG).message


@pytest.mark.parametrize("schema", [{"type": "objekt"}, {"pattern": "("}, {"$ref": "#/$defs/gone"}, {"$schema": 7}])
def test_a_broken_schema_is_refused(schema):
    assert "not a usable JSON Schema" in problem(receive("a", schema), catalog=CATALOG).message


@pytest.mark.parametrize(
    "schema",
    [
        {"$defs": {"order": AMOUNT}, "$ref": "#/$defs/order"},
        AMOUNT | {"$schema": "https://json-schema.org/draft/2020-12/schema"},
        AMOUNT | {"$schema": "http://json-schema.org/draft-07/schema#"},
    ],
)
def test_a_schema_may_refer_to_itself_and_name_a_known_dialect(schema):
    assert not compiled(receive("a", schema), catalog=CATALOG).warnings


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef", "$schema"])
def test_a_schema_that_names_an_address_is_refused_and_nothing_is_fetched(keyword):
    with socket.create_server(("127.0.0.1", 0)) as server:
        schema = {keyword: f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"}
        known_later = task("a", "core.receive", input_payload={"name": "paid", "schema": ref("b.result")})

        assert "not a usable JSON Schema" in problem(receive("a", schema), catalog=CATALOG).message
        world = World({"tasks": [known_later, task("b", "slow")]})
        world.call("b", done(schema))
        assert world.standing("a") == ("failed", "input_invalid")

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
