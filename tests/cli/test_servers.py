import socket
import subprocess

from tests.cli.support import SYNEDRIX, environment
from tests.local.support import eventually


def test_migrate_is_safe_to_repeat_and_says_what_it_needs(cli, stack, monkeypatch):
    assert "SYNEDRIX_POSTGRES_" in cli("migrate").err
    monkeypatch.setenv("SYNEDRIX_POSTGRES_DSN", stack.postgres_dsn)
    monkeypatch.setenv("SYNEDRIX_POSTGRES_ADMIN_DSN", stack.postgres_admin_dsn)
    assert cli("migrate", "--json").json == {"applied": []}


def test_serve_joins_the_local_stack(local, act_as, stack, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    act_as("ann", "viewer")
    monkeypatch.setenv("SYNEDRIX_URL", f"http://127.0.0.1:{port}")
    with subprocess.Popen([*SYNEDRIX, "serve", "--port", str(port)], env=environment(stack.home)) as server:
        try:
            eventually(lambda: local("list").out == "There are no such goals.\n")
        finally:
            server.terminate()
    assert local("list").status == 4
