"""What every use case needs, wired once."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from synedrix.bus.updates import Updates
from synedrix.domain.errors import Problem, Refused
from synedrix.services.config import Configs
from synedrix.services.ledger import Ledger
from synedrix.services.transport import Transport
from synedrix.settings import Settings
from synedrix.store.database import Database


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    db: Database
    redis: Redis | None
    updates: Updates
    configs: Configs
    ledger: Ledger
    transport: Transport


def prepare_process() -> None:
    """For a process that is ours alone."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    # A large graph is many small objects with no cycles, which the default thresholds would scan again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


@asynccontextmanager
async def open_runtime(settings: Settings, *, listen: bool = False) -> AsyncIterator[Runtime]:
    """Only Postgres has to be up. With `listen`, changes that other processes make reach this one's watchers."""
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(Database.open(settings))
        if redis := _redis(settings.redis_url):
            stack.push_async_callback(redis.aclose)
        updates, configs, transport = Updates(redis), Configs(settings), Transport(settings)
        stack.push_async_callback(transport.flush)
        for job in (updates.send_forever, updates.listen_forever)[: 1 + listen]:
            stack.push_async_callback(stop, asyncio.create_task(job()))
        yield Runtime(settings, db, redis, updates, configs, Ledger(db, configs, updates), transport)


async def stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task], timeout=2)


def _redis(url: str) -> Redis | None:
    # By default the client tries ten times, for five seconds each, and nothing here is worth that wait.
    options: dict[str, Any] = {"retry": Retry(NoBackoff(), 1), "socket_timeout": 1, "socket_connect_timeout": 1}
    try:
        return Redis.from_url(url, decode_responses=True, socket_keepalive=True, **options) if url else None
    except ValueError:
        raise Refused([Problem("invalid_setting", "write redis://:PASSWORD@HOST:PORT", "SYNEDRIX_REDIS_URL")]) from None
