"""What Temporal knows of a goal."""

from google.protobuf.message import Message
from temporalio.api.common.v1 import Payload
from temporalio.service import RPCError, RPCStatusCode

from synedrix.domain.scheduling.transport import queue_of, workflow_id
from tests.tenants import eventually


def handle_of(temporal, goal, app):
    return temporal.get_workflow_handle(workflow_id(goal.tenant_id, goal.goal_id, queue_of(app.full_name)))


async def described(handle):
    try:
        return await handle.describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


async def ended(handle):
    """The latest run, once it has ended."""

    async def closed():
        run = await described(handle)
        return run if run and run.status.name == "COMPLETED" else None

    return await eventually(closed)


def texts(message):
    """Every string in a message, and every payload, decoded."""
    if isinstance(message, Payload):
        assert message.metadata["encoding"] in (b"json/plain", b"binary/null")
        yield message.data.decode()
        return
    for _, value in message.ListFields():
        if hasattr(value, "values") and not isinstance(value, Message):
            parts = value.values()
        else:
            parts = [value] if isinstance(value, Message | str | bytes | int | float) else value
        for part in parts:
            yield from texts(part) if isinstance(part, Message) else [str(part)]
