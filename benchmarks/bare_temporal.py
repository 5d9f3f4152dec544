"""Temporal with no database. Run as a module, this is its worker."""

import asyncio
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

QUEUE = "bare"
_MINUTE = timedelta(minutes=1)


@activity.defn
async def add_one(n: int) -> int:
    return n + 1


@activity.defn
async def clock() -> float:
    return time.time()


@workflow.defn
class Levels:
    @workflow.run
    async def run(self, widths: list[int]) -> int:
        done = 0
        for width in widths:
            calls = (workflow.execute_activity(add_one, n, start_to_close_timeout=_MINUTE) for n in range(width))
            done += len(await asyncio.gather(*calls))
        return done


@workflow.defn
class Gated:
    def __init__(self) -> None:
        self._open = False

    @workflow.signal
    def approve(self) -> None:
        self._open = True

    @workflow.run
    async def run(self) -> float:
        await workflow.wait_condition(lambda: self._open)
        return await workflow.execute_activity(clock, start_to_close_timeout=_MINUTE)


async def run(client: Client, widths: list[int]) -> None:
    """With no levels, it is a workflow that does nothing."""
    assert await client.execute_workflow(Levels.run, widths, id=uuid.uuid4().hex, task_queue=QUEUE) == sum(widths)


async def park(client: Client) -> str:
    return (await client.start_workflow(Gated.run, id=uuid.uuid4().hex, task_queue=QUEUE)).id


async def release(client: Client, parked: str) -> float:
    handle, sent_at = client.get_workflow_handle_for(Gated.run, parked), time.time()
    await handle.signal(Gated.approve)
    return await handle.result() - sent_at


@contextmanager
def worker_process(address: str) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-m", __name__, address]) as process:
        try:
            yield
        finally:
            process.kill()


async def _serve(address: str) -> None:
    # The same event loop and runner as Synedrix's worker, so that neither is what the comparison measures.
    client, runner = await Client.connect(address), UnsandboxedWorkflowRunner()
    await Worker(
        client, task_queue=QUEUE, workflows=[Levels, Gated], activities=[add_one, clock], workflow_runner=runner
    ).run()


if __name__ == "__main__":
    uvloop.run(_serve(sys.argv[1]))
