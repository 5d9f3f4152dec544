"""Synedrix as an operator runs it, by its commands, on a database and a Temporal namespace of its own."""

import asyncio
import gzip
import io
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout, suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import httpx

from synedrix import Client
from tests.released.internals import program

HERE = Path(__file__).parent
RELEASES = sorted(dump.parent for dump in HERE.glob("*/database.sql.gz"))
# Stands for the inbox's address in what is frozen, as its port is another on each run.
INBOX = "http://127.0.0.1:INBOX"
MAIN = entry_points(group="console_scripts")["synedrix"].load()


def read(file):
    return gzip.decompress(file.read_bytes()).decode()


def exact(text):
    return json.loads(text, parse_float=Decimal)


def losses(old, new, place=""):
    """Where `new` lacks or alters something of `old`. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{place}.{key} is gone" for key in old if key not in new]
        return gone + [loss for key in old if key in new for loss in losses(old[key], new[key], f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [loss for at, pair in enumerate(zip(old, new, strict=True)) for loss in losses(*pair, f"{place}[{at}]")]
    # By spelling, since 19.90 is not 19.9 under a hash, and true is not 1.
    return [] if repr(old) == repr(new) else [f"{place} was {old!r:.200}, and is {new!r:.200}"]


async def until(probe, seconds=90):
    async with asyncio.timeout(seconds):
        while not (answer := await probe()):
            await asyncio.sleep(0.2)
    return answer


def run(name, *words, input=None):
    done = subprocess.run([program(name), *words], input=input, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


class _Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append((self.path, dict(self.headers), body))
        answer = json.dumps(self.server.answer).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class Installation:
    """`keys` holds API keys by their holder's name. `inbox` keeps what is posted to it."""

    def __init__(self, stack, folder, cleanup):
        self.folder, self.keys, self._cleanup, self._clients = folder, {}, cleanup, {}
        name = f"released_{secrets.token_hex(4)}"
        self.admin_dsn = urlsplit(stack.postgres_admin_dsn)._replace(path=f"/{name}").geturl()
        run("psql", "-X", stack.postgres_admin_dsn, "-c", f"CREATE DATABASE {name}")
        cleanup.callback(run, "psql", "-X", stack.postgres_admin_dsn, "-c", f"DROP DATABASE {name} (FORCE)")
        run("temporal", "operator", "namespace", "create", "--address", stack.temporal_address, "--namespace", name)

        self.inbox = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Inbox))
        self.inbox.received, self.inbox.answer = [], {}
        self.inbox_url = f"http://127.0.0.1:{self.inbox.server_port}"
        threading.Thread(target=self.inbox.serve_forever, args=[0.05]).start()
        cleanup.callback(self.inbox.shutdown)

        (folder / "calls").touch()
        self.env = {key: value for key, value in os.environ.items() if not key.startswith("SYNEDRIX_")} | {
            "SYNEDRIX_HOME": str(folder),
            "SYNEDRIX_POSTGRES_ADMIN_DSN": self.admin_dsn,
            "SYNEDRIX_POSTGRES_DSN": urlsplit(stack.postgres_dsn)._replace(path=f"/{name}").geturl(),
            "SYNEDRIX_TEMPORAL_ADDRESS": stack.temporal_address,
            "SYNEDRIX_TEMPORAL_NAMESPACE": name,
            "SYNEDRIX_REDIS_URL": stack.redis_url,
            "SYNEDRIX_WEBHOOK_ALLOW": self.inbox_url,
            "SYNEDRIX_SWEEP_SECONDS": "0.2",
            "SYNEDRIX_CHECK_SECONDS": "1",
            "SYNEDRIX_UPKEEP_SECONDS": "1",
            "SHOP_CALLS": str(folder / "calls"),
        }

    async def command(self, *words):
        """What it prints. It runs in this process, one at a time, which saves a second each time."""

        def call():
            with (
                patch.dict(os.environ, self.env, clear=True),
                patch.object(sys, "argv", ["synedrix", *map(str, words)]),
                redirect_stdout(io.TextIOWrapper(printed := io.BytesIO(), "utf-8", write_through=True)),
            ):
                try:
                    MAIN()
                except SystemExit as ended:
                    assert not ended.code, printed.getvalue()
                return printed.getvalue().decode()

        return await asyncio.to_thread(call)

    def _start(self, *words, env):
        process = subprocess.Popen([sys.executable, "-P", "-m", "synedrix", *words], env=self.env | env, cwd=HERE)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        return process

    async def serve(self, **env):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        api = self._start("serve", "--port", str(port), env=env)
        self.url = f"http://127.0.0.1:{port}"
        self._http = await self._cleanup.enter_async_context(httpx.AsyncClient(trust_env=False, timeout=60))

        async def ready():
            assert api.poll() is None, "the API has exited"
            with suppress(httpx.TransportError):
                return (await self._http.get(f"{self.url}/readyz")).is_success

        await until(ready)

    def work(self, **env):
        return self._start("worker", "--app", "shop:app", "--app", self.folder / "project/release.json", env=env)

    def client(self, who):
        if who not in self._clients:
            self._clients[who] = Client(self.url, self.keys[who])
            self._cleanup.push_async_callback(self._clients[who].close)
        return self._clients[who]

    async def request(self, who, path, body=None):
        headers = {"Authorization": f"Bearer {self.keys[who]}"}
        return await self._http.request("GET" if body is None else "POST", self.url + path, headers=headers, json=body)

    async def get(self, who, path):
        return (await self.request(who, path)).raise_for_status().text.replace(self.inbox_url, INBOX)

    def calls(self):
        """What the app's tools and models have noted, in an order that does not depend on timing."""
        return [json.loads(line) for line in sorted((self.folder / "calls").read_text().splitlines())]

    def dump(self):
        return run("pg_dump", self.admin_dsn).replace(self.inbox_url, INBOX)

    async def restore(self, dump, facts):
        """Restore and migrate, and serve the API. With no worker yet, nothing moves."""
        dump = dump.replace(INBOX, self.inbox_url)
        run("psql", "-X", "--single-transaction", "-v", "ON_ERROR_STOP=1", "-f", "-", self.admin_dsn, input=dump)
        for name, text in facts["project"].items():
            (file := self.folder / "project" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        self.keys = facts["keys"]
        self.env["SYNEDRIX_RELEASE_KEYS"] = facts["release_key"]
        await self.command("migrate")
        await self.serve()


@asynccontextmanager
async def installation(stack, folder):
    async with AsyncExitStack() as cleanup:
        yield Installation(stack, folder, cleanup)
