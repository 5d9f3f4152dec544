"""Sessions, forged forms, and what each key may see."""

import html
import json
import re

import pytest

from synedrix.services.governance.keys import revoke_key
from tests.api.support import GATED
from tests.plans.support import task
from tests.store.samples import eventful_goal

ACTIONS = ("approve", "reject", "edit", "happened", "did-not-happen", "answer")


def paying(input):
    return {"tasks": [task("a", input_payload=input, approval_mode="hitl")]}


def pages_of(goal):
    tabs = ("", "/task?task=a", "/timeline", "/versions", "/audit", "/audit.json", "/news")
    return [
        f"/console/inbox/{goal.approvals[0].approval_id}",
        *(f"/console/goals/{goal.goal_id}{tab}" for tab in tabs),
    ]


async def test_a8_fetching_every_link_decides_nothing(acme, visitor, anonymous):
    goal, http = await acme.alice.run(GATED), await visitor(acme, "carol", "admin")
    link, before = await acme.bob.console_link(), await acme.admin.export_audit(goal.goal_id)
    request = f"/console/inbox/{goal.approvals[0].approval_id}"
    found = ["/console/", link, *(f"{request}/{action}" for action in ACTIONS)]
    found += [f"/v1/approvals/{goal.approvals[0].approval_id}/{action}" for action in ACTIONS[:2]]

    for address in found:
        await anonymous.get(address, follow_redirects=True)
        page = await http.get(address, follow_redirects=True)
        assert page.status_code in (200, 404, 405), address
        named = re.findall(r'(?:href|action|src)="(/[^"]*)"', page.text)
        found += [each for each in dict.fromkeys(n.replace("&amp;", "&") for n in named) if each not in found]

    assert {f"/console/goals/{goal.goal_id}/cancel", f"/console/goals/{goal.goal_id}/audit"} < set(found)
    assert await acme.admin.export_audit(goal.goal_id) == before
    # The scanner has not used the link up either, but its first use does.
    uses = [await anonymous.post("/console/sign-in", data={"credential": link.partition("#")[2]}) for _ in range(2)]
    assert [use.status_code for use in uses] == [303, 401]


async def test_a_form_needs_its_sessions_token_and_our_own_page(acme, visitor):
    goal = await acme.alice.run(GATED)
    bob, other = await visitor(acme, "bob", "approver"), await visitor(acme, "eve", "approver")
    approve = f"/console/inbox/{goal.approvals[0].approval_id}/approve"
    forged = [({}, {}), ({"csrf": other.csrf}, {}), ({"csrf": "é"}, {})]
    forged += [({"csrf": bob.csrf}, sent) for sent in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "http://a.test"})]

    for data, headers in forged:
        assert (await bob.post(approve, data=data, headers=headers)).status_code == 403
    assert (await acme.alice.goal(goal.goal_id)).status == "suspended"
    assert (await bob.post(approve, data={"csrf": bob.csrf})).status_code == 303
    assert (await acme.alice.wait(goal.goal_id)).status == "completed"


async def test_the_console_checks_roles_as_the_api_does(acme, visitor):
    goal = await acme.admin.run(GATED)
    approve, cancel = f"/console/inbox/{goal.approvals[0].approval_id}/approve", f"/console/goals/{goal.goal_id}/cancel"

    for name, role, address in (("root", "admin", approve), ("vi", "viewer", approve), ("bob", "approver", cancel)):
        http = await visitor(acme, name, role)
        assert (await http.post(address, data={"csrf": http.csrf})).status_code == 403
    assert (await (await visitor(acme, "lee", "legal")).get(f"/console/goals/{goal.goal_id}")).status_code == 403
    assert (await acme.admin.goal(goal.goal_id)).status == "suspended"


@pytest.mark.parametrize("outsider", ["tenant", "business_instance"])
async def test_nothing_out_of_reach_is_shown(acme, new_tenant, visitor, outsider):
    goal = await (await acme.client("eva", "submitter", business_instance_id="eu")).run(GATED)
    where = (await new_tenant(), None) if outsider == "tenant" else (acme, "us")
    http = await visitor(where[0], "root", "admin", business_instance_id=where[1])

    assert {(await http.get(address)).status_code for address in pages_of(goal)} == {404}
    for address in ("/console/goals", "/console/inbox"):
        assert goal.goal_id not in (await http.get(address)).text


async def test_a_session_ends_with_its_key_and_is_no_api_key(acme, visitor, anonymous):
    goal, http = await acme.alice.run(GATED), await visitor(acme, "carol", "admin")
    [token] = http.cookies.values()
    assert (await http.get("/v1/goals", headers={"Authorization": f"Bearer {token}"})).status_code == 401

    await revoke_key(acme.db, http.key.key_id)

    for client in (http, anonymous):
        for address in pages_of(goal):
            assert (await client.get(address)).headers["location"].startswith("/console/sign-in")


async def test_the_cookie_and_the_policy_are_strict_and_sign_in_leads_nowhere_else(acme, anonymous):
    form = {"credential": (await acme.key("bob", "approver")).api_key, "next": "https://a.test/console/"}
    answer = await anonymous.post("/console/sign-in", data=form)

    assert answer.headers["location"] == "/console/"
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(answer.headers["set-cookie"].split("; "))
    policy = answer.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


async def test_goals_are_filtered_searched_and_paged(acme, visitor):
    for number in range(26):
        await acme.alice.submit(GATED | {"purpose": f"Überweisung {number}%"})
    done, http = await eventful_goal(acme), await visitor(acme, "vi", "viewer")

    async def listed(address="/console/goals", **query):
        text = (await http.get(address, params=query or None)).text
        older = re.search(r'href="([^"]*)">Older', text)
        return re.findall(r"<code>(g\w+)</code>", text), older and older[1].replace("&amp;", "&")

    first, older = await listed(search="überweisung")
    assert (len(first), len((await listed(older))[0])) == (25, 1)
    assert len((await listed(search=" 25%"))[0]) == 1
    assert await listed(status="completed") == await listed(search="PRÜFUNG") == ([done.goal_id], None)


async def test_the_other_pages_show_the_critical_path_the_chain_and_the_workers(acme, visitor):
    goal, http = await eventful_goal(acme), await visitor(acme, "vi", "viewer")
    timeline, audit, registry = [
        (await http.get(f"/console/{address}")).text
        for address in (f"goals/{goal.goal_id}/timeline", f"goals/{goal.goal_id}/audit", "registry")
    ]

    assert re.findall("★ ([^<m]+)</a>", timeline) == ["look", "支払", "ship"]
    assert "The record is intact" in audit and "SynedrixGoalId" in audit
    assert "the operator" in registry and "core.echo" in registry


async def test_insights_and_a_forecast_are_shown_and_say_when_there_is_too_little_history(acme, visitor):
    await acme.alice.run({"tasks": [task(f"t{n}") for n in range(6)]})
    goal, http = await acme.alice.run(GATED), await visitor(acme, "vi", "viewer")
    insights, timeline, registry = [
        (await http.get(f"/console/{address}")).text
        for address in ("insights", f"goals/{goal.goal_id}/timeline", "registry")
    ]

    assert "core.echo" in insights and "100%" in insights
    assert "too little history of the approval of core.echo" in timeline
    assert len(set(re.findall(r"os-agt-\d+", registry))) == 12


async def test_approve_refuses_an_input_that_was_changed_and_not_saved(acme, visitor):
    goal, bob = await acme.alice.run(paying({"amount": 5000})), await visitor(acme, "bob", "approver")
    request = f"/console/inbox/{goal.approvals[0].approval_id}"

    answer = await bob.post(f"{request}/approve", data={"csrf": bob.csrf, "input": '{\t"amount": 50}'})

    assert (answer.status_code, (await acme.alice.goal(goal.goal_id)).status) == (422, "suspended")
    assert '{\t"amount": 50}' in html.unescape(answer.text)


async def test_nothing_in_a_request_is_invisible(acme, visitor):
    hidden = "\u200d\xad\u034f\ufe0f\U000e0068\u202e"
    goal, bob = await acme.alice.run(paying({"to": f"acme{hidden}", "to ": 1})), await visitor(acme, "bob", "approver")

    text = html.unescape((await bob.get(f"/console/inbox/{goal.approvals[0].approval_id}")).text)

    assert set(hidden).isdisjoint(text) and json.dumps(f"acme{hidden}") in text and '<dt>"to "</dt>' in text


async def test_an_earlier_version_shows_nothing_that_came_after_it(acme, visitor):
    goal, http = await acme.alice.run(paying({"amount": 5})), await visitor(acme, "vi", "viewer")
    await acme.bob.approve((await acme.bob.edit(goal.approvals[0].approval_id, {"amount": 9})).approval_id)
    await acme.alice.wait(goal.goal_id)

    old, new = [(await http.get(f"/console/goals/{goal.goal_id}/task?task=a&version={n}")).text for n in (1, 2)]

    assert [(word in old, word in new) for word in ("Attempts", "approved", "cleared")] == [(False, True)] * 3
