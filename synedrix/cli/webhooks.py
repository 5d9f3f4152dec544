"""`webhooks add`, `webhooks list` and `webhooks remove`."""

from typing import Annotated

import typer

from synedrix.cli.options import AsJson, connect
from synedrix.cli.terminal import fields, safe, say, say_items, say_json, table


async def add(
    url: Annotated[str, typer.Argument(metavar="URL", help="It must be on the operator's allow-list.")],
    event: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE", help="An event type to send; by default approval.requested. May be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send signed events to a URL. The signing secret is printed once."""
    async with connect() as client:
        webhook = await (client.add_webhook(url, event_types=event) if event else client.add_webhook(url))
    if as_json:
        say_json(webhook)
        return
    details = {
        "webhook_id": safe(webhook.webhook_id),
        "url": safe(webhook.url),
        "event_types": safe(", ".join(webhook.event_types)),
        "secret": safe(webhook.secret),
    }
    say("Added. Keep the secret: it is not shown again.", *fields(details))


async def show(as_json: AsJson = False) -> None:
    """List the webhooks."""
    async with connect() as client:
        webhooks = await client.webhooks()
    if as_json:
        say_items(webhooks)
        return
    rows = [(safe(each.webhook_id), safe(each.url), safe(", ".join(each.event_types))) for each in webhooks]
    say(*(table(rows, ("WEBHOOK", "URL", "EVENTS")) if rows else ["There are no webhooks."]))


async def remove(
    webhook_id: Annotated[str, typer.Argument(metavar="ID", help="From `synedrix webhooks list`.")],
    as_json: AsJson = False,
) -> None:
    """Stop sending events to a webhook."""
    async with connect() as client:
        await client.remove_webhook(webhook_id)
    if as_json:
        say_json({"removed": webhook_id})
    else:
        say("Removed.")
