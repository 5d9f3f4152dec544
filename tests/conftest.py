import compileall
import signal
import socket
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

import synedrix
from synedrix.local import control
from synedrix.local.services import settings_for
from synedrix.settings import Settings
from synedrix.store.database import Database
from tests.planning.support import KEY
from tests.tenants import Tenant

# Temporal's test server cannot skip time, so every wait is short and real.
QUICK = {
    "lease_seconds": 4,
    "sweep_seconds": 0.2,
    "check_seconds": 1,
    "linger_seconds": 2,
    "executor_grace_seconds": 6,
    "hook_seconds": 1,
    "upkeep_seconds": 1,
    "webhook_retry_seconds": 0.1,
}

# A run in the background or under nohup ignores these, and so would the processes that the tests send them to.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_configure(config):
    """Where Python is told to write no bytecode, each process that the tests start would compile everything anew."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(Path(synedrix.__file__).parent, quiet=1)


def pytest_collection_modifyitems(items):
    """The longest files first, and the quick ones with no server last, so that both processes end together."""
    first, last = ("engine/test_manuals.py", "test_chaos.py", "test_walkthroughs.py", "local/"), ("plans/", "rules/")
    items.sort(
        key=lambda item: (
            sum(part in item.location[0] for part in last) - sum(part in item.location[0] for part in first)
        )
    )


@pytest.fixture(scope="session")
def webhook_socket():
    """The one address on the stack's allow-list."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture(scope="session")
def stack_settings(webhook_socket):
    hooks_url = f"http://127.0.0.1:{webhook_socket.getsockname()[1]}/hooks"
    return {**QUICK, "webhook_allow": hooks_url, "release_keys": KEY.public_key().public_bytes_raw().hex()}


@pytest.fixture(scope="session")
def stack_env(stack_settings):
    return {f"SYNEDRIX_{name.upper()}": str(value) for name, value in stack_settings.items()}


@pytest.fixture(scope="session")
def stack(tmp_path_factory, stack_env):
    with control.temporary(home=tmp_path_factory.mktemp("stack"), env=stack_env) as info:
        yield info


@pytest.fixture(scope="session")
def settings(stack, stack_settings):
    return settings_for(stack, Settings(**stack_settings, drain_seconds=0.3))


@pytest.fixture(scope="session")
async def db(settings):
    async with Database.open(settings) as database:
        yield database


@pytest.fixture
async def new_tenant(stack, settings, db):
    async with AsyncExitStack() as cleanup:
        yield lambda: Tenant(stack, settings, db, cleanup).open()


@pytest.fixture
async def acme(new_tenant):
    return await new_tenant()
