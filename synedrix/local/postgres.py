"""Creating and running the Postgres cluster, as an ordinary user or as root."""

import os
import pwd
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import psutil

from synedrix.domain.errors import Unreachable
from synedrix.local.child import Service
from synedrix.local.files import Layout
from synedrix.local.ports import HOST
from synedrix.local.processes import ProcessId, end
from synedrix.local.programs import program

ADMIN = "postgres"
LOGIN = "synedrix_app"
DATABASE = "synedrix"

_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": "200",
    "timezone": "UTC",
    # A statement that fails may hold a password.
    "log_min_error_statement": "panic",
}


def dsn(user: str, password: str, port: int) -> str:
    return f"postgresql://{user}:{password}@{HOST}:{port}/{DATABASE}"


@contextmanager
def new_cluster(layout: Layout, password: str, env: Mapping[str, str]) -> Iterator[tuple[Service, IO[bytes]]]:
    """The `initdb` job and its standard input. The cluster takes its real name only once it is whole."""
    draft = layout.postgres.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    account = _account()
    command: list[str | Path] = [program("initdb"), "--pgdata", _path_for(account, draft), "--username", ADMIN]
    command += ["--pwfile=/dev/stdin", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-instructions"]
    with tempfile.TemporaryFile(dir=layout.run) as secret:
        secret.write(password.encode())
        secret.seek(0)
        if account:
            os.chown(draft, account.pw_uid, account.pw_gid)
            os.fchown(secret.fileno(), account.pw_uid, account.pw_gid)
        yield Service("initdb", command, env, cwd=draft, account=account), secret
    draft.rename(layout.postgres)


def server(layout: Layout, port: int, env: Mapping[str, str]) -> Service:
    account = _account()
    settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
    return Service(
        "postgres",
        [program("postgres"), "-D", _path_for(account, layout.postgres), "-p", str(port), *settings],
        env,
        ready=lambda log: "database system is ready to accept connections" in log.read(),
        cwd=layout.postgres,
        account=account,
        before_start=lambda: end_orphans(layout),
    )


def end_orphans(layout: Layout) -> None:
    """End the backends of a killed server. A busy one outlives it, and no new server starts until it is gone."""
    ours = {"exe": str(program("postgres")), "cwd": str(layout.postgres)}
    end([ProcessId.of(process.pid) for process in psutil.process_iter(list(ours)) if process.info == ours], grace=0)


def _account() -> pwd.struct_passwd | None:
    """Whom to run as. Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return None
    if sys.platform != "linux":
        raise Unreachable("The local stack runs as root only on Linux. Run it as an ordinary user.")
    try:
        return pwd.getpwnam("nobody")
    except KeyError:
        raise Unreachable('Postgres does not run as root, and there is no user "nobody" to run it as.') from None


def _path_for(account: pwd.struct_passwd | None, data: Path) -> str:
    # The folders above the data may be closed to the account. The child enters the data folder before it gives up
    # root, and this path leads there without passing through them.
    return "/proc/self/cwd" if account else str(data)
