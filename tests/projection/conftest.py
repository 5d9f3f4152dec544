"""A stack of its own, whose way to the graph store a test can cut."""

import asyncio
import os
import secrets
import socket
import subprocess
import sys
from contextlib import AsyncExitStack, ExitStack, aclosing
from pathlib import Path

import pytest

from synedrix.local import control
from synedrix.local.services import settings_for
from synedrix.projection.graph import GraphStore
from synedrix.settings import Settings
from synedrix.store.database import Database
from tests.conftest import QUICK, THRIFTY
from tests.sharing.link import Link
from tests.tenants import Tenant


@pytest.fixture(scope="package")
def graph_server(tmp_path_factory):
    """Its URL, user and password. With TEST_NEO4J_URL (bolt://HOST:PORT) and TEST_NEO4J_PASSWORD, a real Neo4j."""
    if url := os.environ.get("TEST_NEO4J_URL"):
        yield url, "neo4j", os.environ["TEST_NEO4J_PASSWORD"]
        return
    with socket.create_server(("127.0.0.1", 0)) as bolt, socket.create_server(("127.0.0.1", 0)) as http:
        ports = [str(listener.getsockname()[1]) for listener in (bolt, http)]
    command = [sys.executable, Path(__file__).with_name("arcade.py"), *ports, password := secrets.token_hex(8)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # It does too little for Java's optimising compiler to pay.
    env = os.environ | {"ARCADEDB_JVM_ARGS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("arcade"), env=env, **pipes) as server:
        try:
            assert "ready\n" in server.stdout
            yield f"bolt://127.0.0.1:{ports[0]}", "root", password
        finally:
            server.kill()


@pytest.fixture(scope="package")
async def link(graph_server):
    async with Link(graph_server[0]).listening() as link:
        yield link


@pytest.fixture(scope="package")
async def projected(graph_server, link, tmp_path_factory):
    """The stack, its settings and its database."""
    names = ("neo4j_url", "neo4j_user", "neo4j_password")
    chosen = QUICK | dict(zip(names, (link.url.replace("http", "bolt"), *graph_server[1:]), strict=True))
    env = {f"SYNEDRIX_{name.upper()}": str(value) for name, value in chosen.items()}
    with ExitStack() as running:
        stack = await asyncio.to_thread(
            running.enter_context, control.temporary(home=tmp_path_factory.mktemp("projected"), env=env | THRIFTY)
        )
        async with Database.open(settings := settings_for(stack, Settings(**chosen, drain_seconds=0.3))) as db:
            yield stack, settings, db, env


@pytest.fixture
async def new_tenant(projected):
    async with AsyncExitStack() as cleanup:
        yield lambda: Tenant(*projected[:3], cleanup).open()


@pytest.fixture
async def graph(projected):
    async with aclosing(GraphStore(projected[1])) as store:
        yield store
