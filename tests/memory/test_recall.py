"""What a recall finds, and in what order."""

from tests.memory.support import calling, erase, recall, remember
from tests.plans.support import ref, task
from tests.tenants import endings


async def test_words_are_stemmed_and_the_best_match_comes_first(acme):
    texts = ["Refunds over 100 need a receipt", "Refunds take a week", "The refund desk is shut", "Receipts fade"]
    for text in (*texts, "Mail goes at noon"):
        await remember(acme.alice, text)

    found = await recall(acme.alice, "receipt for refunding")

    assert (found[:2], sorted(found)) == ([texts[0], texts[3]], sorted(texts))
    assert await recall(acme.alice, limit=1) == ["Mail goes at noon"]


async def test_a_query_is_only_text(acme):
    await remember(acme.alice, text := "O'Brien pays by a\\b at http://x.test/a?b='c'&d, in 東京")

    for query in ("O'Brien", "東京", "!pays & (x:* <-> '", text, " ".join(["pays", *(f"a{n}" for n in range(40))])):
        assert await recall(acme.alice, query) == [text]
    for query in ("the", "'; --", "%"):
        assert await recall(acme.alice, query) == []


async def test_an_instance_sees_its_own_and_the_tenants_and_changes_only_its_own(acme):
    eu, us = [await acme.client(name, "submitter", business_instance_id=name) for name in ("eu", "us")]
    common, own = await remember(acme.alice, "for all"), await remember(eu, "for Europe")

    assert [sorted(await recall(client)) for client in (eu, us, acme.alice)] == [
        ["for Europe", "for all"],
        ["for all"],
        ["for all"],
    ]
    assert [(await erase(acme, record_id, us)).status for record_id in (common, own)] == ["failed"] * 2


async def test_a_profile_is_read_for_one_subject_only(acme):
    await remember(acme.alice, "likes tea", "profile", subject="zoë")

    assert [await recall(acme.alice, "tea", **whom) for whom in ({"subject": "zoë"}, {"subject": "al"}, {})] == [
        ["likes tea"],
        [],
        [],
    ]
    goal = await acme.alice.run(calling("core.memory.propose", content="x", tier="profile"))
    assert "needs a subject" in goal.task("a").reason.message
    goal = await acme.alice.run(calling("core.memory.propose", content="x", subject="zoë"))
    assert "anyone could recall this" in goal.task("a").reason.message


async def test_working_memory_is_one_goals_and_is_not_stored_as_memory(acme):
    note = task("note", "core.memory.propose", input_payload={"content": "halfway", "tier": "working"})
    look = task("look", "core.memory.recall", requires=["note"])

    goal = await acme.alice.run({"tasks": [note, look], "output": ref("look.result")})

    assert [record["content"] for record in goal.output] == ["halfway"]
    assert (await recall(acme.alice), await acme.rows("SELECT FROM runtime.memories")) == ([], [])


async def test_policy_governs_memory_like_any_capability(desk):
    await desk.forbid("core.memory.*")

    for plan in (calling("core.memory.recall"), calling("core.memory.propose", content="x")):
        assert endings(await desk.alice.run(plan)) == {"a": "blocked:policy_blocked"}
