"""A payment service for a worker that a test kills. It records each call in a file, and the first one never returns."""

import asyncio
import os
from pathlib import Path

from synedrix import App, Context


def open_till(tenant_id, journal):
    till = App("till", tenant=tenant_id)

    async def charge(ctx: Context) -> dict[str, str]:
        with journal.open("a") as file:
            file.write(f"{ctx.task_id} {ctx.idempotency_key}\n")
        if ctx.attempt == 1:
            await asyncio.Event().wait()
        return {"charge": ctx.idempotency_key}

    till.tool("charge", side_effect_class="low")(charge)
    till.tool("charge.idempotent", side_effect_class="low", idempotent=True)(charge)
    return till


app = open_till(os.environ.get("TILL_TENANT"), Path(os.environ.get("TILL_JOURNAL", "")))
