"""Taking messages in, and bringing them together with the tasks that wait for them.

A message and a receiver each book the same chore as they are stored, so whichever comes second is not missed.
"""

import secrets
from contextlib import suppress
from datetime import timedelta
from functools import partial

import asyncpg

from synedrix.domain.errors import Forbidden, Refused, TooLarge
from synedrix.domain.governance.principals import BUILT_IN_ROLES, Principal
from synedrix.domain.messages import Page
from synedrix.domain.scheduling.receiving import deliver
from synedrix.domain.sent_messages import Message, NewMessage, Receipt
from synedrix.domain.values import encode
from synedrix.domain.values.documents import storage_problems
from synedrix.processes import logged
from synedrix.services.plans import triggers
from synedrix.services.runtime import Runtime
from synedrix.services.scheduling.goals import change_and_wake
from synedrix.services.scheduling.reading import page
from synedrix.store import due, messages, registry

SENDERS = ("sender", "submitter")
# An address with a long queue takes turns with the other chores.
_PAIRS_AT_ONCE = 20


async def send(rt: Runtime, who: Principal, new: NewMessage) -> Receipt:
    who.require(*SENDERS)
    _check(rt, who, new)
    async with rt.db.tenant(who.tenant) as tx:
        _, now = await registry.revision_now(tx.connection)
        message = Message(
            message_id=new.message_id or "m_" + secrets.token_hex(12),
            business_instance_id=new.business_instance_id or who.business_instance_id,
            name=new.name,
            key=None if new.key is None else str(new.key),
            payload=new.payload,
            sender=who.name,
            created_at=now,
            expires_at=now + timedelta(milliseconds=new.ttl_ms),
        )
        added = await messages.add(tx, message)
        fires = added and bool(await messages.triggers(tx, message.name))
        if fires:
            await due.add(tx.connection, who.tenant, "fire_triggers", message.reference, rt.settings.check_seconds)
        if added:
            await due.add(tx.connection, who.tenant, "match_messages", message.address, rt.settings.sweep_seconds)
    # Done at once, so that the sender can count on it. The chores are in case this fails.
    if fires:
        await logged("firing triggers", partial(triggers.fire_now, rt, who.tenant, message.reference))
    if added:
        await logged("matching a message", partial(match, rt, who.tenant, message.address))
    async with rt.db.tenant(who.tenant) as tx:
        kept = await messages.one(tx, message.reference)
    return Receipt(message_id=kept.message_id, repeated=not added, taken=bool(kept.goal_id), expires_at=kept.expires_at)


def _check(rt: Runtime, who: Principal, new: NewMessage) -> None:
    if new.business_instance_id and not who.may_reach(new.business_instance_id):
        raise Forbidden(f'this key is for the Business Instance "{who.business_instance_id}"')
    most = min(rt.settings.max_message_bytes, rt.settings.max_value_bytes)
    if len(encode(new.payload)) > most:
        raise TooLarge.at("payload", most)
    # It becomes one member of a task's result.
    if problems := storage_problems(new.payload, ("payload",), most, rt.settings.max_value_depth - 1):
        raise Refused(problems)


async def match(rt: Runtime, tenant_id: str, address: str) -> bool:
    """False if there may be more to do."""
    for _ in range(_PAIRS_AT_ONCE):
        async with rt.db.tenant(tenant_id) as tx:
            if not (pair := await messages.next_pair(tx, address)):
                return True
        message, goal_id, task_id = pair
        # The row refuses a second taker, if another process has found another receiver for it.
        with suppress(asyncpg.IntegrityConstraintViolationError):
            await change_and_wake(
                rt, tenant_id, goal_id, "approval", partial(deliver, state_id=task_id, message=message)
            )
    return False


async def list_untaken(rt: Runtime, who: Principal, name: str | None, cursor: str | None, limit: int) -> Page[Message]:
    who.require(*sorted(BUILT_IN_ROLES))
    async with rt.db.tenant(who.tenant) as tx:
        found = await messages.untaken(tx, cursor or "", who.business_instance_id, name, limit + 1)
    return page(found, limit, lambda message: message.reference)
