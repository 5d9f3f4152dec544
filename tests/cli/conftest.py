import os
from uuid import uuid4

import pytest

from synedrix.cli.root import execute
from synedrix.domain.values import encode
from tests.cli.support import Done


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, which is much quicker than starting one. No stack is up for it."""
    for name in [name for name in os.environ if name.startswith("SYNEDRIX_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SYNEDRIX_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        return Done(execute([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def plan(tmp_path):
    def write(*tasks, name="plan.json", **fields):
        (tmp_path / name).write_bytes(encode({"tasks": tasks, **fields}))
        return str(tmp_path / name)

    return write


@pytest.fixture
def local(cli, stack, monkeypatch):
    """`cli` with the stack up, acting with its own keys."""
    monkeypatch.setenv("SYNEDRIX_HOME", str(stack.home))
    return cli


@pytest.fixture
def tenant():
    return f"cli-{uuid4().hex[:12]}"


@pytest.fixture
def act_as(local, tenant, monkeypatch):
    """Makes a key in a tenant of this test's own, and uses it from then on."""

    def switch(name, *roles):
        options = [word for role in roles for word in ("--role", role)]
        key = local("keys", "create", "--tenant", tenant, "--name", name, *options, "--json").json
        monkeypatch.setenv("SYNEDRIX_API_KEY", key["api_key"])
        return key

    return switch
