"""What Temporal knows of a goal."""

from google.protobuf.message import Message
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from synedrix.domain.scheduling.transport import queue_of, workflow_id
from synedrix.sdk.app import core_app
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


async def at_rest(tenant, goal, app):
    """A worker that stops sooner may take a workflow task with it, which Temporal waits ten seconds for."""
    temporal = await Client.connect(tenant.stack.temporal_address)

    def is_busy(run):
        return run.status.name == "RUNNING" and (
            run.raw_description.pending_activities or run.raw_description.HasField("pending_workflow_task")
        )

    async def resting():
        runs = [run for each in (app, core_app()) if (run := await described(handle_of(temporal, goal, each)))]
        return runs and not any(map(is_busy, runs))

    await eventually(resting)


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
