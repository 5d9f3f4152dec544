"""Short ways to write the tasks of a process."""

from synedrix.domain.scheduling import control
from synedrix.domain.scheduling.work import Report
from tests.plans.support import cond, ref, task
from tests.rules.world import World

AMOUNT = {"type": "object", "required": ["amount"]}


def done(result=None):
    return Report(status="success", result=result)


def receive(name, schema=None, **more):
    return task(name, "core.receive", input_payload={"name": "paid", "schema": {"$literal": schema}}, **more)


def timer(name, seconds, **more):
    return task(name, "core.wait", input_payload={"seconds": seconds}, **more)


def form(name, **more):
    return task(name, "core.ask", input_payload={"question": "How much?", "schema": AMOUNT}, **more)


def rounds(count, max_times=5, **more):
    return {"until": cond("item", "ge", count - 1), "max_times": max_times, **more}


def undoable(name, capability="note", **more):
    """Its compensation is given its result."""
    undo = {"required_capability": "note", "input_payload": {"of": ref(f"{name}.result")}}
    return task(name, capability, **{"compensation": undo} | more)


def happenings(world, event_type):
    return [event for event in world.events if event["event_type"] == event_type]


OPEN = receive("open")


def after(*tasks, did, **plan):
    """Each call returns its own name."""
    world = World({"tasks": [*tasks, OPEN], **plan})
    for name in did:
        world.call(name, done(name))
    return world


def cancelled(world):
    world.do(control.cancel, "alice", "")
    if world.undoing:
        world.undoing.pass_time(0)
    return world.undoing


def inputs_by_wave(world):
    """Runs the goal to its end, and gives the inputs of the calls that could run side by side."""
    while names := [each.task_id for each in world.with_status("runnable")]:
        yield [world.call(name, done()).input for name in names]
