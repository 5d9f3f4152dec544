"""Webhooks, and the queue of deliveries to them."""

from typing import NamedTuple

from synedrix.domain.deliveries import FailedDelivery
from synedrix.domain.messages import Webhook
from synedrix.store import queries
from synedrix.store.database import Connection, Transaction

_SQL = queries.load("webhooks")


class Delivery(NamedTuple):
    tenant_id: str
    webhook_id: str
    goal_id: str
    sequence: int
    attempts: int


async def of_tenant(tx: Transaction) -> list[Webhook]:
    return [Webhook(**row) for row in await tx.connection.fetch(_SQL["all"], tx.tenant_id)]


async def add(tx: Transaction, hook: Webhook) -> None:
    values = (hook.webhook_id, hook.url, hook.event_types, hook.business_instance_id, hook.created_at, hook.secret)
    await tx.connection.execute(_SQL["add"], tx.tenant_id, *values)


async def remove(tx: Transaction, webhook_id: str, instance: str | None) -> bool:
    if found := bool(await tx.connection.fetchval(_SQL["remove"], tx.tenant_id, webhook_id, instance)):
        await tx.connection.execute(_SQL["drop_deliveries"], tx.tenant_id, webhook_id)
    return found


async def take_due(
    connection: Connection, most: int, put_off_seconds: float, under_way: list[str], *, each: int, spare: int
) -> list[Delivery]:
    """`under_way` has a webhook's id for each of its open calls. None gets past `each`, or past one beyond `spare`."""
    rows = await connection.fetch(_SQL["take_due"], most, put_off_seconds, under_way, each, spare)
    return [Delivery(*row) for row in rows]


async def retry(connection: Connection, delivery: Delivery, seconds: float) -> None:
    await connection.execute(_SQL["retry"], *delivery[:4], seconds)


async def done(connection: Connection, delivery: Delivery) -> None:
    await connection.execute(_SQL["done"], *delivery[:4])


async def give_up(connection: Connection, delivery: Delivery, failure: str) -> None:
    await connection.execute(_SQL["give_up"], *delivery[:4], failure)


async def count_failed(tx: Transaction) -> dict[str, int]:
    return dict(await tx.connection.fetch(_SQL["count_failed"], tx.tenant_id))


async def failed(tx: Transaction, webhook_id: str, after: tuple[str, int], most: int) -> list[FailedDelivery]:
    rows = await tx.connection.fetch(_SQL["failed"], tx.tenant_id, webhook_id, *after, most)
    return [FailedDelivery(**row) for row in rows]


async def resend(tx: Transaction, webhook_id: str, event_id: str | None) -> int:
    return int(await tx.connection.fetchval(_SQL["resend"], tx.tenant_id, webhook_id, event_id))
