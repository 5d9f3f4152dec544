"""Webhooks, and the queue of deliveries to them."""

from typing import NamedTuple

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
    return bool(await tx.connection.fetchval(_SQL["remove"], tx.tenant_id, webhook_id, instance))


async def take_due(connection: Connection, most: int, put_off_seconds: float) -> list[Delivery]:
    return [Delivery(*row) for row in await connection.fetch(_SQL["take_due"], most, put_off_seconds)]


async def retry(connection: Connection, delivery: Delivery, seconds: float) -> None:
    await connection.execute(_SQL["retry"], *delivery[:4], seconds)


async def done(connection: Connection, delivery: Delivery) -> None:
    await connection.execute(_SQL["done"], *delivery[:4])
