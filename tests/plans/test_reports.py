"""A refusal says what is wrong, where, and all of it at once."""

import pytest

from tests.plans.support import compile_file, compiled, problem, ref, refusal, task

YAML = """\
purpose: Ship a parcel

tasks:
  - task_id: pack
    required_capability: core.echo
    optinal: true
  - task_id: pack
    required_capability: core.echo
  - task_id: label
    required_capability: mail.sned
    requires:
      - pack
      - weigh
  - task_id: ship
    required_capability: core.echo
    input_payload:
      to: {$from: goal.input.address}
  - task_id: track
"""
JSON = """\
{"purpose": "Ship a \\"parcel\\" [{,",

 "tasks": [
  {"task_id": "pack", "requires": [], "input_payload": {},
   "required_capability": "core.echo",
   "optinal": true},
  {"task_id": "pack",
   "required_capability": "core.echo"},
  {"task_id": "label",
   "required_capability": "mail.sned",
   "requires": [
     "pack",
     "weigh"]},
  {"task_id": "ship",
   "required_capability": "core.echo",
   "input_payload": {
     "to": {"$from": "goal.input.address"}}},
  {"task_id": "track"}]}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("text", "syntax"), [(YAML, "yaml"), (JSON, "json"), (JSON, "yaml")])
def test_every_problem_is_reported_at_once_with_its_line(text, syntax, line_end):
    errors = refusal(compile_file, text.replace("\n", line_end), syntax)
    assert [(error.line, error.code, error.path) for error in errors] == [
        (6, "invalid_document", "tasks[0].optinal"),
        (7, "duplicate_task", "tasks[1].task_id"),
        (10, "unknown_capability", "tasks[2].required_capability"),
        (13, "unknown_task", "tasks[2].requires[1]"),
        (17, "input_unavailable", "tasks[3].input_payload.to.$from"),
        (18, "invalid_document", "tasks[4].required_capability"),
    ]


def test_a_key_with_a_dot_still_has_its_line():
    text = "tasks:\n- task_id: a\n  required_capability: core.echo\n  input_payload:\n    a.b[0]:\n      $form: x\n"
    assert [error.line for error in refusal(compile_file, text)] == [6]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"approval_mod": "hitl"}, 'Did you mean "approval_mode"?'),
        ({"approval_mode": "hilt"}, 'Did you mean "hitl"?'),
        ({"retry": {"max_atempts": 2}}, 'Did you mean "max_attempts"?'),
        ({"approval": {"quorom": 2}}, 'Did you mean "quorum"?'),
        ({"approval": None}, "approval: {}"),
        ({"approval": {}, "approval_mode": "none"}, "means hitl"),
        ({"optional": "yes"}, "true or false"),
        ({"requires": "b"}, "must be a list"),
        ({"input_payload": {"n": {"$form": "b.result"}}}, 'Did you mean "$from"?'),
        ({"input_payload": {"n": ref("goal.input", defualt=1)}}, 'Did you mean "default"?'),
    ],
)
def test_a_slip_is_refused_with_advice(fields, advice):
    found = problem(task("a", **fields))
    assert found.code == "invalid_document"
    assert advice in found.message


def test_a_task_with_a_mistake_in_it_can_still_be_required():
    assert problem({"task_id": "a"}, task("b", requires=["a"])).path == "tasks[0].required_capability"


def test_a_bad_reference_is_reported_once_though_the_fallback_shares_it():
    found = problem(task("a", input_payload={"n": ref("gone.result")}, fallback={"required_capability": "core.echo"}))
    assert (found.code, found.path) == ("unknown_task", "tasks[0].input_payload.n.$from")


def test_a_report_is_bounded_in_count_and_length():
    errors = refusal(compiled, *(task(f"t{n}", requires=["x" * 5000]) for n in range(300)))
    assert len(errors) == 201
    assert max(len(error.message) for error in errors) <= 1001


def test_a_large_plan_still_gets_a_suggestion():
    found = problem(*(task(f"step_{n}") for n in range(2500)), task("last", requires=["step_1234x"]))
    assert 'Did you mean "step_1234"?' in found.message
