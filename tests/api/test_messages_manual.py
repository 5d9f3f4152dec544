"""The requests that the manual of messages shows."""

from tests.api.test_manuals import Manual


async def test_the_requests_of_the_messages_manual_work(acme, http_with):
    people = {"alice": "submitter", "bank": "sender"}
    keys = {name.upper(): (await acme.key(name, role)).api_key for name, role in people.items()}
    page = Manual("messages.md", **keys)

    await page.send(http_with())

    goal = await acme.alice.wait(page.names["GOAL"])
    assert goal.task("note").result == {"order": 7, "shop": "north", "by": "bank"}
