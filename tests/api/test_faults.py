"""What callers and the log are told when the fault is not the caller's. The API runs in the test's process."""

import httpx
import pytest

from synedrix.api.server import create_app
from synedrix.services.runtime import open_runtime
from synedrix.services.scheduling import reading
from tests.api.support import QUICK, STREAM, problems


def served_by(rt, key):
    transport, headers = httpx.ASGITransport(create_app(rt)), {"Authorization": f"Bearer {key.api_key}"}
    return httpx.AsyncClient(transport=transport, base_url="http://api", headers=headers)


async def test_without_postgres_the_api_is_alive_but_not_ready_and_says_to_try_again(acme, settings):
    async with open_runtime(settings) as rt:
        http = served_by(rt, await acme.key("vera", "viewer"))
        assert (await http.get("/readyz")).status_code == 200

    assert (await http.get("/healthz")).status_code == 200
    for path in ("/readyz", "/v1/goals"):
        answer = await http.get(path)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        assert problems(answer, "code") == [("unreachable",)]


@pytest.mark.parametrize(("headers", "status"), [({}, 500), (STREAM, 200)], ids=["page", "stream"])
async def test_a_fault_is_logged_by_its_place_and_its_text_is_shown_nowhere(
    acme, settings, monkeypatch, caplog, headers, status
):
    goal, content = await acme.alice.run(QUICK), "a tenant's value"

    async def broken(*_):
        raise KeyError(content)

    monkeypatch.setattr(reading, "events", broken)
    async with open_runtime(settings) as rt:
        http = served_by(rt, await acme.key("vera", "viewer"))
        answer = await http.get(f"/v1/goals/{goal.goal_id}/events", headers=headers)

    assert answer.status_code == status
    assert "GET /v1/goals/{goal_id}/events: KeyError" in caplog.text
    assert content not in answer.text + caplog.text
