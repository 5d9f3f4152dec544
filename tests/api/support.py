"""Small plans, the API's routes, and the two ends that events arrive at."""

import asyncio
import json
from contextlib import closing, suppress
from dataclasses import dataclass

from tests.plans.support import task

QUICK = {"tasks": [task("a")]}
GATED = {"tasks": [task("a", approval_mode="hitl")]}
POLICY = {"policy_id": "house", "rules": [{"rule_id": "no-mail", "capability": "mail.*", "decision": "block"}]}
OFFER = {
    "app": "site",
    "capability": "site.work",
    "version": "1",
    "type": "tool",
    "side_effect_class": "low",
    "idempotent": True,
    "input_schema": {"type": "object"},
    "output_schema": {"type": "object"},
}
YAML = {"Content-Type": "application/yaml"}
STREAM = {"Accept": "text/event-stream"}


def routes(openapi):
    return [f"{method.upper()} {path}" for path, methods in openapi["paths"].items() for method in methods]


def problems(answer, *fields):
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["status"] == answer.status_code
    return [tuple(problem[field] for field in fields) for problem in answer.json()["errors"]]


async def claimed(worker, submitter, tenant_id):
    """A new goal, and the lease under which `worker`, a plain HTTP client, holds its one task."""
    enrolled = await worker.post("/v1/worker/enrol", json={"tenant_id": tenant_id, "offers": [OFFER]})
    goal = await submitter.submit({"tasks": [task("a", OFFER["capability"])]})
    holding = {"execution_id": goal.executions[0].execution_id, "lease_id": "mine"}
    asked = holding | {"worker": "w", "offer_ids": enrolled.json()["offer_ids"]}
    assert (await worker.post("/v1/worker/claim", json=asked)).json()["goal_id"] == goal.goal_id
    return goal, holding


async def ended_execution(worker, submitter, tenant_id):
    """One that `worker` has taken, and that no expiring lease will change."""
    _, holding = await claimed(worker, submitter, tenant_id)
    report = {"status": "success", "result": {}}
    assert (await worker.post("/v1/worker/report", json=holding | {"report": report})).json() is True
    return holding


async def frames(answer):
    """The events of a stream of server-sent events."""
    fields = {}
    async for line in answer.aiter_lines():
        if line and not line.startswith(":"):
            name, _, fields[name] = line.partition(": ")
        elif fields and not line:
            event = json.loads(fields["data"])
            assert (int(fields["id"]), fields["event"]) == (event["sequence"], event["event_type"])
            yield event
            fields = {}


@dataclass
class Received:
    url: str
    headers: dict
    body: bytes

    @property
    def event(self):
        return json.loads(self.body)["data"]


class Receiver:
    """Keeps what is posted under `url`. It gives each of `answers` once, and then 204."""

    def __init__(self, url):
        self.url, self.received, self.answers = url, [], []

    async def serve(self, reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            url, answer = f"http://{headers['host']}{first.split()[1]}", "204 No Content"
            if url.startswith(self.url):
                self.received.append(Received(url, headers, body))
                answer = self.answers.pop(0) if self.answers else answer
            writer.write(f"HTTP/1.1 {answer}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
            await writer.drain()
