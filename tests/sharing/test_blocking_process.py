"""A worker process whose apps block."""

import asyncio
import os

from tests.plans.support import task
from tests.sharing.depot import started
from tests.tenants import endings

APPS = """
import sqlite3, time
from synedrix import App

first, second = App("first", tenant=TENANT), App("second", tenant=TENANT)
# It can be used only in the thread that made it.
book = sqlite3.connect(":memory:")

@first.function("read")
async def read() -> int:
    return book.execute("SELECT 7").fetchone()[0]

@first.tool("nap", side_effect_class="none")
async def nap():
    time.sleep(20)

@second.function("other")
async def other():
    pass
"""


async def test_an_app_keeps_the_main_thread_and_blocks_neither_other_apps_nor_a_stop(acme, stack_env, tmp_path):
    (tmp_path / "apps.py").write_text(APPS.replace("TENANT", repr(acme.id)))
    env = {"PATH": os.defpath, "PYTHONPATH": os.environ.get("PYTHONPATH", "")} | acme.stack.environment() | stack_env
    command = ("worker", "--app", "apps:first", "--app", "apps:second")
    async with started(b"Worker ready", tmp_path, env, *command) as worker, asyncio.timeout(60):
        tasks = [task("read", "read"), task("nap", "nap", timeout_ms=200, requires=["read"])]
        goal = await acme.alice.run({"tasks": tasks})

        assert (goal.task("read").result, endings(goal)["nap"]) == (7, "failed:timeout")
        assert (await acme.alice.run({"tasks": [task("other", "other")]})).status == "completed"
        await worker.stderr.readuntil(b"apps.py:15) blocks its event loop")
        worker.terminate()
        assert await worker.wait() == 0
