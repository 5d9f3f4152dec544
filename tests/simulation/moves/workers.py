"""Workers. Each is a generator that yields between its calls to the control plane, where any other move may come."""

from synedrix.domain.agents.peers import AWAITS_CALLBACK
from synedrix.domain.plans.plan import GROUP
from synedrix.domain.registry.catalog import UNDO_SUB_GOAL
from synedrix.domain.scheduling import attempts, inline, waking
from synedrix.domain.scheduling.work import Lease, Report
from tests.rules.world import failure
from tests.simulation.moves import agents, operators, sub_goals
from tests.simulation.moves.calls import ending, hook, report_late
from tests.simulation.outside import Made, result_of
from tests.simulation.plans import UNDOING

_USUAL = {"lost": 3, "waiting": 16}
_MORE_ENDINGS = {
    **dict.fromkeys(("inner", "ship"), _USUAL | {"waiting": 80}),
    **dict.fromkeys(UNDOING, _USUAL | {"waiting": 4, "skipped": 12}),
}


def claim(trial):
    if task := trial.pick(list(trial.state.on("untaken"))):
        lease = Lease("acme", task.execution.execution_id, f"lease-{len(trial.log)}")
        trial.workers.append(_work(trial, lease, task.task_id))
        _advance(trial, trial.workers[-1])
    return task


def go_on(trial):
    if worker := trial.pick(trial.workers):
        _advance(trial, worker)
    return worker


def _advance(trial, worker):
    if next(worker, "ended") == "ended":
        trial.workers.remove(worker)


def _work(trial, lease, name):
    world, word = trial.world, None
    trial.note("claim", name, lease.execution_id)
    if not (work := trial.perhaps_twice(world.do, attempts.claim, lease, "worker", world.catalog.executors)[-1]):
        return
    if work.gated:
        yield
        word, hooks = hook(trial)
        trial.note("gate", name, lease.execution_id)
        if not trial.perhaps_twice(world.do, attempts.pass_gate, lease, hooks)[-1]:
            return
    capability, key = work.call["capability"], work.idempotency_key
    where = trial.goal_id, name, None
    made = Made(*where, capability, work.input, key, lease.execution_id, hook=word, resumed=bool(work.wait_token))
    assert capability != "core.fail", work.input["message"]
    if capability == UNDO_SUB_GOAL:
        report = yield from sub_goals.undo(trial, work)
    elif capability == GROUP:
        trial.make(made, "success")
        report = yield from sub_goals.run(trial, lease, work)
    elif work.invocation:
        trial.make(made, "success")
        report = yield from agents.converse(trial, lease, work)
    elif (report := trial.make(made, ending(trial, **_MORE_ENDINGS.get(capability, _USUAL)))).status == "waiting":
        report.wait_seconds, report.wait_token = 30, AWAITS_CALLBACK if capability == "ship" else "token"
        report.context = {"sub_goal_id": "g2"} if capability == "inner" else {}
    yield
    trial.note("report", name, lease.execution_id, report.status)
    if not trial.perhaps_twice(world.do, attempts.finish, lease, report)[-1]:
        report_late(trial, lease, report)


def lose_lease(trial):
    """Its worker does not know, and goes on."""
    if task := trial.pick(list(trial.state.on("leased"))):
        trial.note("lose lease", task.task_id)
        trial.world.do(attempts.lose, task.execution.execution_id)
    return task


def run_inline(trial):
    """Run a slice ahead of the store, or commit one that may be stale by now."""
    world = trial.world
    if trial.slices:
        done, unfit = trial.slices.pop()
        trial.note("commit inline", [(work.task_id, report.status) for work, report in done], unfit)
        trial.perhaps_twice(world.do, lambda step: (inline.commit(step, "worker", done), inline.demote(step, unfit)))
        return True
    if not trial.state.count("inline:shop"):
        return False
    ahead, done = inline.Lookahead(trial.state, world.rules, "shop", world.catalog.executors), []
    while work := ahead.next():
        success = Report(status="success", result=result_of(work.state_id, work.input))
        done.append((work, report := failure() if trial.mishap(0.3) else success))
        if report.happened:
            ahead.succeeded(work.state_id, report.result)
    trial.slices.append((done, ahead.unfit))
    return True


def _waiting_for(trial, kind):
    return trial.pick([task for task in trial.state.on("waiting") if task.call.wait and task.call.wait.kind == kind])


def call_back(trial):
    if (task := _waiting_for(trial, "callback")) and trial.mishap(0.2):
        # The other system is silent, and someone gives up on it.
        operators.cancel(trial)
    elif task:
        made = [made for made in trial.outside.latest.values() if made.execution_id == task.execution.execution_id][-1]
        report = trial.outside.answer(made._replace(resumed=True), ending(trial), trial.rng)
        trial.note("call back", task.task_id, report.status, f"no_effect={report.no_effect}")
        trial.world.do(waking.called_back, task, report)
    return task


def end_sub_goal(trial):
    """That of `inner`, which is only a wait that ends. A group's is played."""
    if (task := _waiting_for(trial, "sub_goal")) and task.sub_goal_id not in trial.family.goals:
        trial.note("end sub-goal", task.task_id)
        trial.perhaps_twice(trial.world.do, waking.sub_goal_ended, task.task_id, task.sub_goal_id)
        return True
    return False
