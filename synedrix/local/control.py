"""Starting, sharing and stopping the local stack.

Each change is made under one lock per home. `env` is added to the services' environment, and workers run in the
caller's current folder so that `MOD:APP` imports from there.
"""

import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from synedrix.domain.errors import Conflict, Refused, Unreachable
from synedrix.local import services
from synedrix.local.child import Child
from synedrix.local.claims import UP, Claim, live_claims, own_claim
from synedrix.local.files import Layout
from synedrix.local.launch import clear, launch
from synedrix.local.processes import ProcessId, end
from synedrix.local.state import StackInfo, State, layout_of
from synedrix.local.supervisor import Request
from synedrix.local.teardown import EXIT_SECONDS


@dataclass(frozen=True)
class Started:
    info: StackInfo
    supervisor: ProcessId
    already_up: bool
    """An earlier `up` keeps it running. A stack that was only temporary does not count."""


def start(
    apps: Sequence[str] = (), *, home: Path | None = None, env: Mapping[str, str] | None = None, worker: bool = True
) -> StackInfo:
    """Start a stack that runs until `stop`, and return once it is ready. One that is running is kept."""
    return bring_up(apps, home=home, env=env, worker=worker, detach=True).info


def bring_up(
    apps: Sequence[str],
    *,
    detach: bool,
    home: Path | None = None,
    env: Mapping[str, str] | None = None,
    worker: bool = True,
    reload: bool = False,
) -> Started:
    """Like `start`, but a stack that is not detached ends with this process."""
    if reload and not (apps and worker):
        raise Refused("--reload watches the files of an app, so name one with --app.")
    layout = layout_of(home)
    with _locked(layout):
        claim = own_claim()
        supervisor, info = _join(layout, Request(list(apps), dict(env or {}), worker, reload), claim)
        try:
            if reload and not info.reloads:
                raise Conflict("The local stack is already up without --reload. Run `synedrix down` first.")
            if missing := _unserved(info, apps, worker):
                raise Conflict(
                    f"The local stack is already up with {', '.join(info.apps) or 'no app'}, and does not serve "
                    f"{', '.join(missing)}. Run `synedrix down` first, then `synedrix up` with every app."
                )
            already_up = any(other.name == UP for other in live_claims(layout))
            if not already_up:
                Claim(UP, supervisor if detach else claim.owner).write(layout)
        finally:
            claim.release(layout)
    return Started(info, supervisor, already_up)


def stop(home: Path | None = None, *, only: ProcessId | None = None) -> bool:
    """Stop the stack, or what a killed supervisor left of it, and say whether anything was running.

    With `only`, a stack that has another supervisor is left alone.
    """
    layout = layout_of(home)
    if not layout.home.is_dir():
        return False
    with _locked(layout):
        state = State.read(layout)
        return state is not None and only in (None, state.supervisor) and clear(layout)


@contextmanager
def temporary(
    apps: Sequence[str] = (), *, home: Path | None = None, env: Mapping[str, str] | None = None, worker: bool = True
) -> Iterator[StackInfo]:
    """Use the running stack, or run one until its last user has left or died."""
    layout = layout_of(home)
    claim = own_claim()
    with ExitStack() as cleanup:
        with _locked(layout):
            _, info = _join(layout, Request(list(apps), dict(env or {}), worker), claim)
            cleanup.callback(_leave, layout, claim)
        if missing := _unserved(info, apps, worker):
            cleanup.enter_context(extra_worker(info, missing, env=env))
        yield info


@contextmanager
def extra_worker(
    info: StackInfo, apps: Sequence[str] = (), *, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """One more worker, ready on entry. It is not restarted, and ends with the block, this process or the stack."""
    layout = Layout(info.home)
    added = env or {}
    if not layout.claims.is_dir():
        raise Unreachable(f"No local stack is up in {layout.home}.")
    mine = own_claim()
    ready_file = layout.run / f"{mine.name}.ready"
    child = Child(services.worker("extra-worker", apps, ready_file, services.synedrix_environment(info, added)), layout)
    claim = Claim(mine.name, mine.owner, child.id)
    try:
        claim.write(layout)
        while not child.check_start():
            time.sleep(0.02)
        yield child.process
    finally:
        end([child.id], services.drain_seconds(added) + EXIT_SECONDS)
        child.exited()
        ready_file.unlink(missing_ok=True)
        claim.release(layout)


@contextmanager
def _locked(layout: Layout) -> Iterator[None]:
    lock = FileLock(layout.lock)
    try:
        layout.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        message = f"Cannot keep the local stack in {layout.home}: {error.strerror}. Set SYNEDRIX_HOME."
        raise Unreachable(message) from None
    try:
        yield
    finally:
        lock.release()


def _join(layout: Layout, request: Request, claim: Claim) -> tuple[ProcessId, StackInfo]:
    state = State.read(layout)
    if state and state.info and state.supervisor.alive():
        claim.write(layout)
    else:
        state = launch(layout, request, claim)
    assert state.info
    return state.supervisor, state.info


def _leave(layout: Layout, claim: Claim) -> None:
    with _locked(layout):
        claim.release(layout)
        if not live_claims(layout):
            clear(layout)


def _unserved(info: StackInfo, apps: Sequence[str], worker: bool) -> list[str]:
    return [app for app in apps if app not in info.apps] if worker else []
