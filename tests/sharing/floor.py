"""An app that every tenant shares. Its calls are counted, and last until the test lets them end."""

import asyncio

from synedrix import App, Context, Wait
from tests.plans.support import task

LIMITS = {
    "floor.free": {},
    "floor.one": {"concurrency": 1},
    "floor.two": {"concurrency": 2},
    "floor.rated": {"rate": "3/second"},
}


class Floor:
    def __init__(self):
        self.app = App("floor")
        for capability, limits in LIMITS.items():
            self.app.function(capability, **limits)(self._work)
        self.reset()

    def reset(self):
        self.calls, self.running, self.peak, self.open = [], 0, 0, asyncio.Event()

    async def _work(self, ctx: Context, wait: bool = False):
        if wait:
            raise Wait(seconds=3600)
        self.calls.append(ctx)
        self.running += 1
        self.peak = max(self.peak, self.running)
        try:
            await self.open.wait()
            # Long enough for a call that should not have started to overlap this one.
            await asyncio.sleep(0.02)
        finally:
            self.running -= 1


def fan(capability, count=1, **fields):
    return {"tasks": [task(f"t{number}", capability) for number in range(count)], **fields}
