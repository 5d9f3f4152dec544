"""LangGraph's checkpoints in our Postgres: within one tenant, and written only under the invocation's lease."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from synedrix.domain.work import Lease
from synedrix.executors.answers import TaskError
from synedrix.executors.context import running_loop
from synedrix.executors.loops import at_home
from synedrix.executors.runner import persist
from synedrix.store import checkpoints
from synedrix.store.checkpoints import Part, Stored
from synedrix.store.database import Database, Transaction
from synedrix.store.state import hold_lease

T = TypeVar("T")


def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """From the thread of a node that is a plain function."""
    if running_loop() is loop:
        work.close()
        raise TaskError("AGENT_GRAPH_INVALID", "an async node must use `ainvoke`, not `invoke`")
    return asyncio.run_coroutine_threadsafe(work, loop).result()


def _address(thread_id: str, namespace: str, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}


def _thread(config: RunnableConfig) -> tuple[str, str]:
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns", "")


class PostgresCheckpoints(BaseCheckpointSaver[int]):
    def __init__(self, db: Database, tenant_id: str, lease: Lease | None = None) -> None:
        # The default serializer would build any type that a stored checkpoint names.
        super().__init__(serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        self._db, self._tenant_id, self._lease = db, tenant_id, lease
        self._loop = asyncio.get_running_loop()

    # These three are for a plain node that invokes a subgraph.
    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return on_loop(self._loop, self.aget_tuple(config))

    def put(self, *given: Any, **named: Any) -> RunnableConfig:
        return on_loop(self._loop, self.aput(*given, **named))

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        on_loop(self._loop, self.aput_writes(config, writes, task_id, task_path))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        async def read() -> CheckpointTuple | None:
            async with self._db.tenant(self._tenant_id, snapshot=True) as tx:
                stored = await checkpoints.find(tx, *_thread(config), get_checkpoint_id(config))
                return await self._assemble(tx, stored) if stored else None

        return await persist(read)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        if not config:
            raise ValueError("checkpoints are listed by thread")
        namespace, found = config["configurable"].get("checkpoint_ns"), list[CheckpointTuple]()
        until = get_checkpoint_id(before) if before else None

        async def read() -> None:
            async with self._db.tenant(self._tenant_id, snapshot=True) as tx:
                for stored in await checkpoints.search(
                    tx, _thread(config)[0], namespace, get_checkpoint_id(config), until
                ):
                    if limit is not None and len(found) >= limit:
                        break
                    metadata = self.serde.loads_typed((stored.encoding, stored.data))[1]
                    if all(metadata.get(key) == value for key, value in (filter or {}).items()):
                        found.append(await self._assemble(tx, stored))

        await at_home(read)
        for each in found:
            yield each

    async def _assemble(self, tx: Transaction, stored: Stored) -> CheckpointTuple:
        checkpoint, metadata, parent = self.serde.loads_typed((stored.encoding, stored.data))
        checkpoint["channel_values"], writes = {}, []
        for part in await checkpoints.contents(tx, stored, checkpoint["channel_versions"]):
            content = self.serde.loads_typed((part.encoding, part.data))
            if part.kind == "value":
                checkpoint["channel_values"][part.id] = content
            else:
                writes.append((part.name, content[0], content[1]))
        address = partial(_address, stored.thread_id, stored.namespace)
        return CheckpointTuple(address(stored.id), checkpoint, metadata, address(parent) if parent else None, writes)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        values = checkpoint["channel_values"]
        head = [
            {**checkpoint, "channel_values": {}},
            get_checkpoint_metadata(config, metadata),
            get_checkpoint_id(config),
        ]
        parts = [
            Part("value", channel, str(version), 0, *self.serde.dumps_typed(values[channel]))
            for channel, version in new_versions.items()
            if channel in values
        ]
        await self._put(config, [*parts, Part("checkpoint", checkpoint["id"], "", 0, *self.serde.dumps_typed(head))])
        return _address(*_thread(config), checkpoint["id"])

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        parts = {}
        for index, (channel, value) in enumerate(writes):
            # An exception's text may hold a credential.
            content = self.serde.dumps_typed(
                [channel, type(value).__name__ if isinstance(value, BaseException) else value]
            )
            position = WRITES_IDX_MAP.get(channel, index)
            parts[position] = Part("write", config["configurable"]["checkpoint_id"], task_id, position, *content)
        if parts:
            await self._put(config, list(parts.values()))

    async def _put(self, config: RunnableConfig, parts: list[Part]) -> None:
        async def write() -> None:
            async with self._db.tenant(self._tenant_id) as tx:
                if self._lease:
                    await hold_lease(tx, self._lease)
                await checkpoints.put(tx, *_thread(config), parts)

        await persist(write)

    async def adelete_thread(self, thread_id: str) -> None:
        async def delete() -> None:
            async with self._db.tenant(self._tenant_id) as tx:
                await checkpoints.delete(tx, str(thread_id))

        await at_home(delete)
