"""A tenant of its own for each test, on the shared stack."""

import asyncio
import inspect
import secrets
from contextlib import AsyncExitStack, nullcontext
from unittest.mock import patch

from synedrix import App, Client
from synedrix.services.governance.keys import create_key
from synedrix.store.database import Database
from synedrix.workers.process import running_worker


async def eventually(probe, seconds=40):
    """The first true answer of a plain or async function."""
    pause = 0.01
    async with asyncio.timeout(seconds):
        while True:
            answer = probe()
            if answer := await answer if inspect.isawaitable(answer) else answer:
                return answer
            # Less often as the wait goes on, since each look takes time from what is waited for.
            await asyncio.sleep(pause := min(pause + 0.01, 0.15))


class Tenant:
    """`app` is its own, so only the workers that the test starts run its executors, in the test's process."""

    def __init__(self, stack, settings, db, cleanup: AsyncExitStack):
        self.stack, self.settings, self.db, self._cleanup = stack, settings, db, cleanup
        self.id = f"t-{secrets.token_hex(4)}"
        self.app = App("shop", tenant=self.id)

    async def open(self):
        self.alice = await self.client("alice", "submitter")
        self.bob = await self.client("bob", "approver")
        self.admin = await self.client("root", "admin")
        return self

    async def key(self, name, *roles, **scope):
        return await create_key(self.db, tenant_id=self.id, name=name, roles=roles, **scope)

    async def client(self, name, *roles, **scope):
        key = await self.key(name, *roles, **scope)
        return await self._cleanup.enter_async_context(Client(self.stack.api_url, key.api_key))

    def worker(self, *apps, **settings):
        """A worker for the length of an `async with`."""
        return running_worker(self.settings.model_copy(update=settings), apps or [self.app])

    async def serve(self, *apps, **settings):
        """A worker for the rest of the test. Declare the executors first."""
        chosen, open_pool = self.settings.model_copy(update=settings), Database.open
        # It borrows the tests' connections, since Postgres spends more on warming new ones than on most tests.
        borrows = not any(name.startswith(("postgres_", "lease_")) for name in settings)

        def pool_for(asked):
            return nullcontext(self.db) if borrows and asked is chosen else open_pool(asked)

        with patch.object(Database, "open", pool_for):
            await self._cleanup.enter_async_context(running_worker(chosen, apps or [self.app]))

    async def rows(self, sql, *values):
        """Read as the unprivileged login, within this tenant."""
        async with self.db.tenant(self.id) as tx:
            return await tx.connection.fetch(sql, *values)

    async def request(self, goal, task_id=None):
        """The goal's pending approval, once there is one."""

        async def pending():
            found = await self.admin.approvals(goal_id=goal.goal_id)
            return next((approval for approval in found if task_id in (None, approval.task_id)), None)

        return await eventually(pending)

    async def until(self, goal, condition):
        """The goal view, once it meets a condition."""

        async def met():
            view = await self.admin.goal(goal.goal_id)
            return view if condition(view) else None

        return await eventually(met)

    async def events(self, goal):
        return [event async for event in self.admin.events(goal.goal_id)]


def endings(goal):
    """`{task_id: "status"}`, or `"status:reason"` where there is a reason."""
    return {task.task_id: task.status + (f":{task.reason.code}" if task.reason else "") for task in goal.tasks}
