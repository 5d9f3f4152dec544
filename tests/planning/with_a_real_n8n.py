"""A real n8n, in both directions. `make test-n8n` installs it and runs this."""

import asyncio
import json
import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from itertools import pairwise
from urllib.parse import urlsplit

import asyncpg
import httpx
import pytest

from synedrix.cli.root import execute
from tests.planning.support import EXAMPLES, STARTER, load
from tests.planning.test_contracts import PAYING
from tests.plans.support import task
from tests.tenants import endings, eventually

pytestmark = pytest.mark.timeout(600)
CALLER = {"X-Caller": "shared-secret"}
# Whatever would reach beyond this machine.
QUIET = dict.fromkeys(
    (
        "N8N_DIAGNOSTICS_ENABLED",
        "N8N_VERSION_NOTIFICATIONS_ENABLED",
        "N8N_VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED",
        "N8N_TEMPLATES_ENABLED",
        "N8N_COMMUNITY_PACKAGES_ENABLED",
        "N8N_VERIFIED_PACKAGES_ENABLED",
        "N8N_DYNAMIC_BANNERS_ENABLED",
        "N8N_LICENSE_AUTO_RENEW_ENABLED",
    ),
    "false",
) | {"N8N_DISABLED_MODULES": "mcp-registry,community-packages"}
ASKED = "$('start').first().json.body"
ENVELOPE = (
    "={{ JSON.stringify({ outcome_id: $execution.id, status: 'success', errors: [], "
    "tenant_id: $('start').first().json.headers['synedrix-tenant-id'], "
    f"source: {{ type: {ASKED}.agent_id ? 'agent' : 'workflow', "
    f"id: {ASKED}.agent_id || {ASKED}.workflow_id, version: '1' }}, "
    f"correlation_id: {ASKED}.correlation_id, causation_id: {ASKED}.causation_id, "
    f"result: {{ twice: {ASKED}.input.n * 2 }}, "
    "execution_context: { }, started_at: $now.toISO(), completed_at: $now.toISO() }) }}"
)


def workflow(path, mode, *steps):
    trigger = ("webhook", 2, {"httpMethod": "POST", "path": path, "responseMode": mode})
    names = ["start", *(f"step{number}" for number in range(len(steps)))]
    nodes = [
        {
            "name": name,
            "type": f"n8n-nodes-base.{kind}",
            "typeVersion": version,
            "parameters": parameters,
            "position": [0, 0],
        }
        | {
            "id": name,
            "webhookId": f"{path}-{name}",
            "credentials": {"httpHeaderAuth": {"id": "synedrixApi", "name": "Synedrix API"}},
        }
        for name, (kind, version, parameters) in zip(names, (trigger, *steps), strict=True)
    ]
    links = {a: {"main": [[{"node": b, "type": "main", "index": 0}]]} for a, b in pairwise(names)}
    return {"id": path, "name": path, "active": False, "nodes": nodes, "connections": links, "settings": {}}


def post(url, body):
    auth = {"authentication": "genericCredentialType", "genericAuthType": "httpHeaderAuth"}
    return (
        "httpRequest",
        4.2,
        {"method": "POST", "url": url, "sendBody": True, "specifyBody": "json", "jsonBody": body, **auth},
    )


def handmade(api_url):
    invocation = {"agent_id": "judge", "active_tool_set": [], "input": {"text": "password"}}
    invocation |= {"correlation_id": "n8n-run", "causation_id": "n8n-node", "invocation_id": "n8n-1"}
    return [
        workflow("reply", "responseNode", ("respondToWebhook", 1.1, {"respondWith": "json", "responseBody": ENVELOPE})),
        workflow("later", "onReceived", post(f"={api_url}{{{{ {ASKED}.callback_path }}}}", ENVELOPE)),
        workflow("silent", "onReceived", ("noOp", 1, {})),
        workflow("invoke", "lastNode", post(f"{api_url}/v1/invocations", json.dumps(invocation))),
    ]


@pytest.fixture
async def n8n(tmp_path, stack):
    """Imports and publishes workflows, then starts n8n. Gives the address of its webhooks."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        port, broker = (str(listener.getsockname()[1]) for listener in (one, other))
    env = os.environ | QUIET | {"N8N_USER_FOLDER": str(tmp_path), "N8N_LISTEN_ADDRESS": "127.0.0.1"}
    env |= {"N8N_PORT": port, "N8N_RUNNERS_BROKER_PORT": broker}

    owner, dsn = await asyncpg.connect(stack.postgres_admin_dsn), urlsplit(stack.postgres_admin_dsn)
    await owner.execute("CREATE DATABASE n8n")
    await owner.close()
    database = {
        "HOST": dsn.hostname,
        "PORT": dsn.port,
        "USER": dsn.username,
        "PASSWORD": dsn.password,
        "DATABASE": "n8n",
    }
    env |= {"DB_TYPE": "postgresdb"} | {f"DB_POSTGRESDB_{name}": str(value) for name, value in database.items()}

    def start(workflows, api_key):
        secrets = {
            "synedrixApi": ("Synedrix API", "Authorization", f"Bearer {api_key}"),
            "synedrixCaller": ("Synedrix caller", *next(iter(CALLER.items()))),
        }
        credentials = [
            {"id": id, "name": name, "type": "httpHeaderAuth", "data": {"name": header, "value": value}}
            for id, (name, header, value) in secrets.items()
        ]
        for kind, content in (("credentials", credentials), ("workflow", workflows)):
            (file := tmp_path / f"{kind}.json").write_text(json.dumps(content))
            subprocess.run(["n8n", f"import:{kind}", f"--input={file}"], env=env, check=True)
        for each in workflows:
            subprocess.run(["n8n", "publish:workflow", f"--id={each['id']}"], env=env, check=True)
        server = running.enter_context(subprocess.Popen(["n8n", "start"], env=env))
        running.callback(server.terminate)
        return f"http://127.0.0.1:{port}/webhook"

    with ExitStack() as running:
        yield start


async def test_n8n_is_called_calls_back_invokes_an_agent_and_runs_emitted_workflows(acme, projects, n8n, capsys):
    patterns, shop = projects.copy(EXAMPLES / "patterns", acme), projects.copy(STARTER, acme)
    (shop / "manifests/paying.yaml").write_text(PAYING)
    emitted = []
    for folder, name in ((patterns, "pipeline"), (shop, "paying")):
        assert execute(["emit", str(folder), name, "--url", acme.stack.api_url]) == 0
        emitted.append(json.loads(capsys.readouterr().out))
    hooks = n8n([*handmade(acme.stack.api_url), *emitted], (await acme.key("n8n", "submitter", "callback")).api_key)
    app = acme.app
    app.name = "peers"
    app.workflow("n8n.reply", url=f"{hooks}/reply", side_effect_class="low")
    app.workflow("n8n.later", url=f"{hooks}/later", side_effect_class="low", callback_ms=60_000)
    app.workflow("n8n.silent", url=f"{hooks}/silent", side_effect_class="low")
    app.remote_agent("n8n.agent", agent_id="n8n-agt", url=f"{hooks}/reply", side_effect_class="none")
    await acme.serve(app, load(patterns), load(shop))

    async with httpx.AsyncClient(base_url=hooks, timeout=120) as http:

        async def is_up():
            with suppress(httpx.ConnectError):
                answers = [await http.post(path) for path in ("/pipeline", "/paying", "/silent")]
                return [answer.status_code for answer in answers] == [403, 403, 200]

        await eventually(is_up, 240)
        names = ("reply", "later", "silent", "agent")
        goal = await acme.alice.run({"tasks": [task(name, f"n8n.{name}", input_payload={"n": 21}) for name in names]})
        assert endings(goal) == dict.fromkeys(names, "succeeded") | {"silent": "waiting_approval:outcome_unknown"}
        assert [goal.task(name).result for name in ("reply", "later", "agent")] == [{"twice": 42}] * 3

        invoked = (await http.post("/invoke")).json()
        assert (invoked["result"], invoked["correlation_id"]) == ({"risky": True}, "n8n-run")

        piped = (await http.post("/pipeline", json={"input": {"text": " a  password"}}, headers=CALLER)).json()
        assert (piped["status"], piped["result"], len(piped["execution_context"]["goal_ids"])) == (
            "success",
            {"risky": True},
            3,
        )
        assert "write · LangGraph" in [node["name"] for node in emitted[0]["nodes"]]

        paying = asyncio.create_task(http.post("/paying", json={"input": {"order_id": 7}}, headers=CALLER))

        async def asked():
            return next((each for each in await acme.bob.approvals() if each.task_id == "pay"), None)

        request = await eventually(asked)
        assert not paying.done()
        await acme.bob.approve(request.approval_id)
        assert (await paying).json()["result"] == {"refund_id": "RF-7"}
