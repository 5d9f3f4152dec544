"""Where users' code runs: each app's coroutines on one event loop, and plain functions in threads."""

import asyncio
import inspect
import logging
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from synedrix.domain.registry.catalog import CORE_APP
from synedrix.processes import LOOP_FOR_APPS

T = TypeVar("T")
Loop = asyncio.AbstractEventLoop
_log = logging.getLogger(__name__)
_BLOCKED_SECONDS = 0.5
_OWN_FOLDER = f"{Path(__file__).parents[2]}/"
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
# For each loop of an app, that of its worker.
_homes: dict[Loop, Loop] = {}
_threads: WeakKeyDictionary[Loop, int] = WeakKeyDictionary()
# What still runs of the current call and, for an agent's tool, of its agent.
_under_way: ContextVar[tuple[set[object], ...]] = ContextVar("under_way", default=())


@contextmanager
def under_way(sets: tuple[set[object], ...]) -> Iterator[None]:
    token = _under_way.set(sets)
    try:
        yield
    finally:
        _under_way.reset(token)


def track(part: "Future[Any] | asyncio.Future[Any]") -> None:
    for parts in _under_way.get():
        parts.add(part)
        part.add_done_callback(parts.discard)


class _Threads(ThreadPoolExecutor):
    """A thread goes on when whoever awaits it is cancelled, so it counts as a part of its call."""

    def submit(self, function: Callable[..., T], /, *given: Any, **named: Any) -> Future[T]:
        track(future := super().submit(function, *given, **named))
        return future


# In effect unbounded. A call that queued here behind hung ones could start after its lease had gone.
THREADS = _Threads(100_000, thread_name_prefix="synedrix-call")


def start_loop(name: str) -> Loop:
    """In a thread of its own, until it is stopped."""
    # Not uvloop's, of which two cannot start a subprocess at the same moment.
    loop = asyncio.SelectorEventLoop()

    def run() -> None:
        asyncio.set_event_loop(loop)
        while not loop.is_closed():
            # A task that raises one of these would end the loop for every other.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
                loop.close()

    threading.Thread(target=run, name=name, daemon=True).start()
    return loop


async def wait_out(future: asyncio.Future[T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """Its result, however often the caller is cancelled meanwhile."""
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            on_cancel()
    return future.result()


async def run_on(loop: Loop, start: Callable[[], Awaitable[T]], *, outlast: bool = True) -> T:
    """`await start()`, on that loop. A cancellation is passed on, and with `outlast` its end is still awaited."""
    if loop is asyncio.get_running_loop():
        return await start()
    # A result and an error, since a future cannot carry every exception as it is.
    ended: Future[tuple[T, None] | tuple[None, BaseException]] = Future()
    tasks: list[asyncio.Task[None]] = []

    async def run() -> None:
        if not ended.set_running_or_notify_cancel():
            return
        try:
            ended.set_result((await start(), None))
        except BaseException as error:
            ended.set_result((None, error))

    def cancel() -> None:
        # What has not begun never will.
        if not ended.cancel():
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())

    waiting = asyncio.wrap_future(ended)
    loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(run())))
    try:
        outcome = await (wait_out(waiting, cancel) if outlast else waiting)
    except asyncio.CancelledError:
        cancel()
        raise
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]


async def at_home(start: Callable[[], Awaitable[T]]) -> T:
    """On the worker's own loop, which has its connections and its leases."""
    here = asyncio.get_running_loop()
    return await run_on(_homes.get(here, here), start)


def is_an_apps(loop: Loop | None) -> bool:
    return loop in _homes


def _note_thread(loop: Loop) -> None:
    _threads[loop] = threading.get_ident()


class AppLoops:
    """A worker within another program leaves coroutines on that program's loop, whose objects they may share."""

    def __init__(self, apps: Sequence[str], shared: bool) -> None:
        self._home, self._loops, self._calls = asyncio.get_running_loop(), dict[str, Loop](), 0
        _note_thread(self._home)
        if not (first := LOOP_FOR_APPS.get()):
            return
        for app in apps:
            if app != CORE_APP:
                loop = self._loops[app] = first if shared or not self._loops else start_loop(f"synedrix-app-{app}")
                loop.set_default_executor(THREADS)
                loop.call_soon_threadsafe(_note_thread, loop)
                _homes[loop] = self._home

    @contextmanager
    def using(self, app: str) -> Iterator[Loop]:
        self._calls += 1
        try:
            yield self._loops.get(app, self._home)
        finally:
            self._calls -= 1

    async def watch(self) -> None:
        """Names whatever blocks one of the loops. It must run on another."""
        async with asyncio.TaskGroup() as group:
            for loop in set(self._loops.values()) or [self._home]:
                # Between calls, what another program does with its own loop is not our concern.
                group.create_task(_watch(loop, lambda: self._loops or self._calls))


async def until_free(loop: Loop) -> None:
    await run_on(loop, partial(asyncio.sleep, 0), outlast=False)


async def _watch(loop: Loop, busy: Callable[[], object]) -> None:
    while True:
        await asyncio.sleep(_BLOCKED_SECONDS / 2)
        if not busy():
            continue
        turn, asked_at, named = threading.Event(), time.monotonic(), None
        loop.call_soon_threadsafe(turn.set)
        while not turn.is_set():
            is_blocked = time.monotonic() - asked_at > _BLOCKED_SECONDS
            if is_blocked and not named and (named := _culprit(_threads.get(loop, 0))):
                _log.warning(
                    "%s blocks its event loop, and every coroutine on that waits. Declare it with `def` in place of "
                    "`async def`, or give the slow part to `await asyncio.to_thread(...)`",
                    named,
                )
            await asyncio.sleep(0.1)


def _culprit(thread_id: int) -> str | None:
    """The innermost coroutine, and if possible one that is not a library's."""
    top = sys._current_frames().get(thread_id)
    stack = list(traceback.walk_stack(top)) if top else []
    found = [(frame.f_code, line) for frame, line in stack if frame.f_code.co_flags & inspect.CO_COROUTINE]
    found = [(code, line) for code, line in found if not code.co_filename.startswith(_OWN_FOLDER)]
    found.sort(key=lambda each: each[0].co_filename.startswith(_LIBRARIES))
    return next((f"{code.co_qualname} ({code.co_filename}:{line})" for code, line in found), None)
