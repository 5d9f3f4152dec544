import re
from pathlib import Path

from synedrix.domain.values import decode, encode
from synedrix.local import control
from tests.cli.support import ECHO, SIGN

POLICY = """\
policy_id: limits
rules:
  - rule_id: too-much
    capability: core.echo
    when: {source: input.sum, op: gt, value: 100}
    decision: block
    reason: Nobody echoes that much
"""

FLAKY = """
from pathlib import Path
from synedrix import App

app = App("wires", tenant="{tenant}")

@app.tool("wires.send", side_effect_class="low")
def send(reference: str) -> dict[str, str]:
    if not Path(reference).exists():
        Path(reference).touch()
        raise ConnectionResetError
    return {{"receipt": "second call"}}
"""


def test_a_waiting_goal_shows_what_is_asked_and_the_command_that_answers(local, plan):
    done = local("run", plan(SIGN | {"input_payload": {"note": "x" * 500, "sum": 5}}))
    assert done.status == 3
    assert f'"note": "{"x" * 500}"' in done.out
    assert re.search(r"Why +\S", done.out)
    assert "1 person with the role approver, not the submitter" in done.out
    approval_id = re.search(r" approve (\S+)", done.out)[1]
    goal_id = done.out.split()[1]
    assert approval_id in local("approvals", "--goal", goal_id).out

    approval = local("approve", approval_id, "--comment", "fine", "--json").json
    assert [(vote["principal"], vote["comment"]) for vote in approval["votes"]] == [("local-reviewer", "fine")]
    assert local("status", goal_id, "--wait").status == 0
    assert local("approvals", "--goal", goal_id, "--json").json["items"] == []


def test_a_rejection_blocks_the_task_with_its_comment(local, plan):
    goal = local("run", plan(SIGN), "--json").json
    assert "Rejected" in local("reject", goal["approvals"][0]["approval_id"], "--comment", "too dear").out
    done = local("status", goal["goal_id"], "--wait")
    assert done.status == 1
    assert "approval_rejected: too dear" in done.out


def test_a_users_key_is_used_for_reviewing_too_and_a_quorum_needs_every_vote(local, act_as, plan):
    act_as("ann", "submitter", "approver")
    approval_id = local("run", plan(SIGN | {"approval": {"quorum": 2}}), "--json").json["approvals"][0]["approval_id"]
    assert local("approve", approval_id, "--json").json["errors"][0]["code"] == "forbidden"
    act_as("bob", "approver")
    first = local("approve", approval_id).out
    assert "more are needed" in first
    assert "bob approved" in first
    act_as("cy", "approver")
    assert "Approved" in local("approve", approval_id).out


def test_an_edit_gives_a_new_request_for_the_new_input(local, plan):
    goal = local("run", plan(SIGN), "--json").json
    edited = local("edit", goal["approvals"][0]["approval_id"], "--input", '{"sum": 4.50}').out
    assert '{"sum": 4.50}' in edited
    local("approve", re.search(r" approve (\S+)", edited)[1])
    assert local("status", goal["goal_id"], "--wait", "--json").json["tasks"][0]["result"] == {"sum": 4.5}


def test_an_unknown_outcome_is_resolved_either_way(local, act_as, plan, tenant, stack):
    Path("wires.py").write_text(FLAKY.format(tenant=tenant))
    tasks = [{"task_id": n, "required_capability": "wires.send", "input_payload": {"reference": n}} for n in "ab"]
    act_as("ann", "submitter")
    with control.extra_worker(stack, ["wires:app"]):
        done = local("run", plan(*tasks))
        assert (done.status, done.out.count("--did-not-happen")) == (3, 2)
        act_as("bob", "approver")
        requests = {each["task_id"]: each["approval_id"] for each in local("approvals", "--json").json["items"]}
        assert local("resolve", requests["a"], "--happened", "--result", '{"receipt": "by phone"}').status == 0
        assert local("resolve", requests["b"], "--did-not-happen").status == 0
        goal = local("status", done.out.split()[1], "--wait", "--json").json
    assert [task["result"]["receipt"] for task in goal["tasks"]] == ["by phone", "second call"]


def test_a_policy_is_tried_then_applied(local, act_as, plan):
    act_as("ann", "admin")
    file = plan(ECHO | {"input_payload": {"sum": 500}, "approval_mode": "policy"})
    assert local("run", file).status == 0
    Path("policy.yaml").write_text(POLICY)

    assert "Of 1 past call, 1 would be treated differently" in local("policy", "test", "policy.yaml").out
    sample = local("policy", "test", "policy.yaml", "--capability", "core.echo", "--input", '{"sum": 101}').out
    assert "would be block" in sample
    assert "Nobody echoes that much" in sample
    assert "limits" not in local("policy", "list").out

    assert local("policy", "apply", "policy.yaml", "--json").json["version"] == 1
    assert re.search(r"too-much +core.echo +block", local("policy", "list").out)
    assert "policy_blocked" in local("run", file).out


def test_a_mistake_in_a_policy_has_its_line(local):
    Path("policy.yaml").write_text(POLICY.replace("decision: block", "decision: blok"))
    for action in ("apply", "test"):
        assert local("policy", action, "policy.yaml").err.startswith("policy.yaml:6  invalid_document: ")


def test_platform_policy_needs_the_platform_key_which_the_local_stack_has(local, act_as):
    Path("policy.yaml").write_text("{policy_id: empty, scope: platform, rules: []}")
    assert local("policy", "apply", "policy.yaml", "--json").json["scope"] == "platform"
    act_as("ann", "admin")
    assert local("policy", "apply", "policy.yaml", "--json").json["errors"][0]["code"] == "forbidden"


def test_an_export_verifies_offline_until_it_is_altered(local, plan, monkeypatch):
    goal_id = local("run", plan(ECHO), "--input", '{"say": 0.10000000000000000001}', "--json").json["goal_id"]
    online = local("audit", "verify", goal_id, "--json").json
    assert local("audit", "export", goal_id, "--output", "record.json").status == 0
    assert local("audit", "export", goal_id).json["events"] == decode(Path("record.json").read_bytes())["events"]
    assert local("audit", "export", goal_id, "--output", "no/such/folder.json").status == 2

    monkeypatch.setenv("SYNEDRIX_HOME", "nothing-is-up-here")
    assert local("audit", "verify", "record.json", "--json").json == online
    assert " is intact" in local("audit", "verify", "record.json").out
    record = decode(Path("record.json").read_bytes())
    del record["events"][1]
    Path("record.json").write_bytes(encode(record))
    altered = local("audit", "verify", "record.json")
    assert altered.status == 1
    assert "NOT intact" in altered.out


def test_keys_are_limited_listed_and_revoked(local, tenant, plan, monkeypatch):
    limits = ["--business-instance", "berlin", "--capability", "core.sleep"]
    created = local("keys", "create", "--tenant", tenant, "--name", "ci", "--role", "submitter", *limits).out
    api_key = re.search(r"api_key +(\S+)", created)[1]
    monkeypatch.setenv("SYNEDRIX_API_KEY", api_key)
    assert local("submit", plan(SIGN), "--json").json["errors"][0]["code"] == "authority_exceeded"

    (listed,) = local("keys", "list", "--tenant", tenant, "--json").json["items"]
    assert (listed["business_instance_id"], listed["capabilities"]) == ("berlin", ["core.sleep"])
    assert "api_key" not in listed
    assert local("keys", "revoke", listed["key_id"]).status == 0
    assert "revoked" in local("keys", "list", "--tenant", tenant).out
    assert local("keys", "revoke", "nothing").status == 2
    assert local("keys", "create", "--tenant", "a b", "--name", "ci", "--role", "admin").status == 2
    assert "local-operator" in local("keys", "list", "--platform").out


def test_a_webhook_is_added_listed_without_its_secret_and_removed(local, act_as, stack_settings):
    act_as("ann", "admin")
    target = stack_settings["webhook_allow"]
    assert local("webhooks", "add", f"{target}-not-allowed").status == 2
    added = local("webhooks", "add", target, "--event", "goal.failed", "--json").json
    assert (added["event_types"], added["secret"][:6]) == (["goal.failed"], "whsec_")
    listed = local("webhooks", "list").out
    assert target in listed
    assert added["secret"] not in listed
    assert local("webhooks", "remove", added["webhook_id"]).status == 0
    assert local("webhooks", "list").out == "There are no webhooks.\n"
