"""`up`, `down` and `info`: the local stack."""

import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from synedrix.cli.options import Apps, AsJson, connect
from synedrix.cli.terminal import fields, paint, program, reply, safe, say, say_json
from synedrix.domain.errors import SynedrixError, Unreachable

if TYPE_CHECKING:
    from synedrix.local.control import Started
    from synedrix.local.files import Log
    from synedrix.local.state import StackInfo

_Detach = Annotated[bool, typer.Option("--detach", help="Return once it is ready, and leave it running.")]
_Reload = Annotated[bool, typer.Option("--reload", help="Restart the worker whenever the apps' files change.")]

_PUBLIC = ("api_url", "temporal_address", "temporal_ui_url", "postgres_dsn", "redis_url", "pids", "temporal_db")


def up(app: Apps = None, detach: _Detach = False, reload: _Reload = False, as_json: AsJson = False) -> None:
    """Start the local stack: Postgres, Temporal, Redis, API and worker."""
    from synedrix.local import control
    from synedrix.local.files import Log
    from synedrix.local.processes import ProcessId
    from synedrix.local.state import layout_of

    _interrupt_on_signals()
    worker_log = Log(layout_of(None).log("worker"))
    started = control.bring_up(app or (), detach=detach, reload=reload)
    if started.already_up:
        _show(started.info, "Synedrix is already up.", as_json)
        if as_json:
            say("Synedrix is already up.", err=True)
    elif detach:
        _show(started.info, f"Synedrix is up. Stop it with `{program()} down`.", as_json)
        if reload and not ProcessId.of(started.info.pids["worker"]).alive():
            said = worker_log.explain("The worker is not running, and starts again when a file is saved")
            say(*map(safe, said.splitlines()), err=True)
    else:
        _stay(started, worker_log, as_json)


def down(as_json: AsJson = False) -> None:
    """Stop the local stack. Its data is kept."""
    from synedrix.local import control

    stopped = control.stop()
    reply(as_json, {"stopped": stopped}, "Synedrix is down. Its data is kept." if stopped else "Synedrix was not up.")


def info(as_json: AsJson = False) -> None:
    """Show where the local stack listens. With --json, also its connection strings."""
    from synedrix.local import state

    stack = state.running()
    if stack is None:
        raise Unreachable(f"No local stack is up in {state.home()}. Start one with `synedrix up --detach`.")
    _show(stack, "Synedrix is up.", as_json)


async def console(as_json: AsJson = False) -> None:
    """Print a link that signs you in to the console, once."""
    async with connect() as client:
        url = await client.console_link()
    reply(as_json, {"url": url}, safe(url))


async def _sign_in_link(stack: "StackInfo") -> str:
    from synedrix.client import Client

    try:
        async with Client(stack=stack) as client:
            return await client.console_link()
    except SynedrixError:
        return f"{stack.api_url}/console/"


@contextmanager
def borrowed_stack(apps: Sequence[str]) -> Iterator["StackInfo"]:
    """The local stack with these apps served, which is run meanwhile if nothing is up."""
    from synedrix.local import control, state

    if state.running() is None:
        say(paint("Starting Postgres, Temporal, Redis, the API and a worker for this command…", "dim"), err=True)
    with control.temporary(apps) as stack:
        yield stack


def _stay(started: "Started", worker_log: "Log", as_json: bool) -> None:
    """Relay the worker's output until Ctrl-C, or until the stack ends some other way."""
    from synedrix.local import control
    from synedrix.local.state import State, layout_of

    try:
        _show(started.info, "Synedrix is up. Stop it with Ctrl-C.", as_json)
        while started.supervisor.alive():
            typer.echo(worker_log.take(), err=True, nl=False)
            time.sleep(0.2)
        # A supervisor that stops in order withdraws its addresses first.
        last = State.read(layout_of(None))
        if last and last.supervisor == started.supervisor and last.info:
            raise Unreachable("The local stack's supervisor was killed, so the stack has been stopped.")
    except KeyboardInterrupt:
        # After a hang-up there is no terminal to write to.
        with suppress(OSError):
            print("Stopping…", file=sys.stderr, flush=True)
    finally:
        control.stop(only=started.supervisor)


def _interrupt_on_signals() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _show(stack: "StackInfo", headline: str, as_json: bool) -> None:
    if as_json:
        say_json({name: getattr(stack, name) for name in _PUBLIC})
        return
    import asyncio

    rows = {
        "Console": asyncio.run(_sign_in_link(stack)),
        "API": stack.api_url,
        "Temporal UI": stack.temporal_ui_url,
        "Apps": ", ".join(stack.apps) or "built-in capabilities only",
        "Data and logs": stack.home,
    }
    say(headline, *fields({label: safe(value) for label, value in rows.items()}))
