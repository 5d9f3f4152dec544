import asyncio
import threading
from datetime import date
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from synedrix import Client, Conflict, NotFound, Refused, Unauthenticated, Unreachable
from synedrix.domain.values import encode
from tests.cli.support import ECHO, SIGN


class Line(BaseModel):
    unit_price: Decimal = Field(alias="unitPrice")
    weight: float = 0.1
    due: date = date(2026, 1, 2)


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.keys_seen.append(self.headers.get("Authorization"))
        status, body = self.server.answers.pop(0)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Quiet."""


@pytest.fixture
def other_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.answers, server.keys_seen, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
async def client(stack):
    async with Client(stack=stack) as client:
        yield client


async def test_python_values_arrive_exactly(client):
    say = {"line": Line(unitPrice=Decimal("19.990000000000000000001")), "big": 10**40, "pair": (1, None)}
    goal = await client.run({"tasks": [ECHO], "input": {"other": 1}}, input={"say": say})
    line = {"unitPrice": Decimal("19.990000000000000000001"), "weight": Decimal("0.1"), "due": "2026-01-02"}
    assert goal.input == {"say": {"line": line, "big": 10**40, "pair": [1, None]}}
    assert goal.task("echo").result == {"said": goal.input["say"]}
    assert [outcome.status for outcome in await client.outcomes(goal.goal_id)] == ["success"]


async def test_what_json_cannot_hold_is_refused_and_not_changed(client):
    with pytest.raises(Refused) as refusal:
        await client.submit({"tasks": [ECHO]}, input={"say": Line(unitPrice=1, weight=float("nan"))})
    assert refusal.value.errors[0].path == "input.say.weight"
    loop = []
    loop.append(loop)
    for value in (object(), loop, "\0", Decimal("Infinity")):
        with pytest.raises(Refused):
            await client.submit({"tasks": [ECHO]}, input={"say": value})


async def test_a_problem_in_a_replaced_input_has_no_line_in_the_file(client, tmp_path):
    file = tmp_path / "plan.yaml"
    file.write_text("input: {say: 1}\ntasks:\n  - {task_id: a, required_capability: core.ecko}\n")
    deep = {}
    for _ in range(66):
        deep = {"say": deep}
    with pytest.raises(Refused) as too_deep:
        await client.validate(file, input=deep)
    with pytest.raises(Refused) as unknown:
        await client.validate(file)
    assert [(each.code, each.line) for each in too_deep.value.errors] == [("limit_exceeded", None)]
    assert [(each.code, each.line) for each in unknown.value.errors] == [("unknown_capability", 3)]


async def test_refusals_are_errors_of_their_own_kinds(client, stack):
    goal = await client.run({"tasks": [SIGN]})
    (request,) = await client.approvals(goal_id=goal.goal_id)
    await client.reject(request.approval_id)
    assert (await client.approval(request.approval_id)).status == "rejected"
    with pytest.raises(Conflict):
        await client.approve(request.approval_id)
    with pytest.raises(NotFound):
        await client.why(goal.goal_id, "no-such-task")
    for key in ("wrong", "wröng"):
        with pytest.raises(Unauthenticated):
            async with Client(stack.api_url, key) as stranger:
                await stranger.goals()


async def test_lists_are_read_past_their_first_page(client):
    tasks = [{"task_id": f"t{number}", "required_capability": "core.echo"} for number in range(600)]
    goal = await client.run({"tasks": tasks})
    assert [event.sequence async for event in client.events(goal.goal_id)] == list(range(1, goal.event_count + 1))
    assert goal.event_count > 1000
    assert len({outcome.outcome_id for outcome in await client.outcomes(goal.goal_id)}) == 600
    assert "core.echo" in {executor.capability for executor in await client.executors()}


async def test_one_client_runs_many_goals_at_once(client):
    goals = await asyncio.gather(*(client.run({"tasks": [ECHO]}, input={"say": n}) for n in range(20)))
    assert [goal.task("echo").result["said"] for goal in goals] == list(range(20))


@pytest.mark.usefixtures("local")
async def test_the_local_keys_go_to_no_other_address_and_through_no_proxy(other_server, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, other_server.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    async with Client() as client:
        await client.goals()
    assert other_server.keys_seen == []

    monkeypatch.setenv("SYNEDRIX_URL", other_server.url)
    other_server.answers = [(401, b"")]
    async with Client() as client:
        with pytest.raises(Unauthenticated, match="Set SYNEDRIX_API_KEY"):
            await client.goals()
    assert other_server.keys_seen == [None]


@pytest.mark.parametrize("answer", [(200, b"<html>"), (200, b"{}"), (502, b"<html>"), (302, b"")])
async def test_an_answer_from_something_else_means_unreachable(other_server, answer):
    other_server.answers = [answer]
    async with Client(other_server.url, "key") as client:
        with pytest.raises(Unreachable):
            await client.goals()


async def test_wait_rides_out_a_restart_of_the_server(client, other_server):
    ended = await client.run({"tasks": [ECHO]}, input={"say": 1})
    active = ended.model_copy(update={"graph": ended.graph.model_copy(update={"status": "active"})})
    other_server.answers = [(200, encode(active)), (503, b""), (200, encode(ended))]
    async with Client(other_server.url, "key") as patient:
        assert await patient.wait(ended.goal_id) == ended


async def test_a_limit_raised_or_lowered_in_the_environment_applies_to_files(stack, plan, monkeypatch):
    monkeypatch.setenv("SYNEDRIX_MAX_PLAN_BYTES", "50")
    async with Client(stack=stack) as client:
        with pytest.raises(Refused, match="limit of 50 bytes"):
            await client.submit(Path(plan(SIGN)))
