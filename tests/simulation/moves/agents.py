"""An agent that makes a few tool calls side by side. It keeps no checkpoint, so each invocation proposes them all."""

import random

from synedrix.domain.agents import tool_calls
from synedrix.domain.scheduling.work import Proposal, Report
from synedrix.domain.values import digest
from tests.rules.world import failure
from tests.simulation.moves.calls import ending, hook, report_late
from tests.simulation.outside import Made, result_of
from tests.simulation.plans import TOOLS, amount


def _script(trial, work):
    rng = random.Random(f"{trial.family.seed}/{work.task_id}/{work.input}")
    tools = rng.choices([*TOOLS, "note", "note", "unknown"], k=rng.randint(2, 3))
    return [Proposal(position=f"p{n}", tool_id=f"tool:shop-{tool}", input=amount(rng)) for n, tool in enumerate(tools)]


def converse(trial, lease, work):
    """Yields as a worker does, and returns the agent's report."""
    calls, words = [_call(trial, lease, work, proposal) for proposal in _script(trial, work)], set()
    while calls:
        in_a_call = trial.log[-1][1:2] == ("make",) and trial.log[-1][2].position
        yield
        if trial.mishap(0.25 if in_a_call else 0.02):
            trial.note("agent crashes", work.state_id)
            return failure(no_effect=False)
        if word := next(call := trial.pick(calls)):
            calls.remove(call)
            words.add(word)
    if "stop" in words:
        return failure("stopped", no_effect=False)
    if "wait" in words and not trial.mishap(0.25):
        return Report(status="waiting")
    if "wait" in words:
        trial.note("agent forgets a call", work.state_id)
    return Report(status="success", result=result_of(work.state_id, work.input))


def _call(trial, lease, work, proposal):
    """Yields `None` while it goes on, and then the gate's last word."""
    world, tool = trial.world, proposal.tool_id.removeprefix("tool:shop-")
    word, hooks = hook(trial)
    proposal.hooked = bool(hooks)
    while True:
        trial.note("propose", work.state_id, lease.execution_id, proposal.position, tool)
        verdict = trial.perhaps_twice(world.as_holder, lease, tool_calls.propose, world.catalog.executors, proposal)[-1]
        if verdict and verdict.word == "consult":
            proposal.hooks, proposal.hooks_saw = hooks, digest(verdict.input)
        elif verdict and verdict.word == "run":
            where = verdict.idempotency_key, lease.execution_id, verdict.hop
            report = trial.make(
                Made(trial.goal_id, work.state_id, proposal.position, tool, verdict.input, *where, word), ending(trial)
            )
            yield None
            trial.note("record", work.state_id, lease.execution_id, proposal.position, report.status)
            told = proposal.position, verdict.hop, report
            if trial.perhaps_twice(world.as_holder, lease, tool_calls.record, *told)[0] is None:
                report.context = {"hop": verdict.hop}
                report_late(trial, lease, report)
        else:
            yield verdict.word if verdict else "stop"
        yield None
