"""Handing a message to a task that waits for it."""

from itertools import islice

from msgspec import structs

from synedrix.domain.errors import at_paths, escape_text
from synedrix.domain.scheduling import waking
from synedrix.domain.scheduling.scheduler import decide_freed, tick
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.work import Report
from synedrix.domain.sent_messages import Message
from synedrix.domain.values.contracts import Contract


def deliver(step: Step, state_id: str, message: Message) -> None:
    """The message is marked as taken in the same transaction, which fails if another goal was quicker."""
    # A timer that is due wins its race, whether or not anything has noticed yet.
    tick(step)
    decide_freed(step)
    task = step.state.tasks.get(state_id)
    if not (task and (wait := task.call.wait) and wait.key == message.address):
        return
    if message.reference in wait.passed_over or message.reference in step.taken_messages:
        return
    about = {"message_id": message.message_id, "sender": message.sender}
    schema = task.call.input.get("schema") or {}
    if breaches := list(islice(Contract(schema).breaches(message.payload), 5)):
        faults = at_paths("payload", ((breach.path, breach.message) for breach in breaches))
        task.reason_code = "message_invalid"
        task.reason_message = escape_text(f'the message "{message.message_id}" breaks the schema: {faults}')
        task.call.wait = structs.replace(wait, passed_over=(*wait.passed_over, message.reference))
        step.receivers[state_id] = task.call.wait
        step.emit_for_task(task, "task.message_refused", "warning", **about)
        step.touch(task)
        return
    step.taken_messages[message.reference] = state_id
    task.reason_code = task.reason_message = None
    step.emit_for_task(task, "task.message_received", **about)
    waking.end_wait(step, task, task.call, "answered")
    waking.finish(step, task, Report(status="success", result={"payload": message.payload, **about}))
