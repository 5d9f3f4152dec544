import random
from collections import Counter

from synedrix.domain.errors import Refused
from synedrix.domain.governance import reviews
from synedrix.domain.governance.principals import Principal
from synedrix.domain.scheduling import attempts, inline
from synedrix.domain.scheduling.work import Report
from tests.plans.support import cond, edge, ref, task
from tests.rules.world import CATALOG, World, failure

BOB = Principal("bob", "acme", frozenset({"approver"}))


def random_task(rng, name, earlier):
    written = task(name, rng.choice(["quick", "quick", "slow", "note", "pay"]), optional=rng.random() < 0.3)
    written["input_payload"] = {"n": rng.randrange(3), "decision": rng.choice(["allow", "allow", "deny"])}
    written["retry"] = {"max_attempts": rng.randint(1, 2), "backoff_ms": rng.choice([0, 5000])}
    for source in rng.sample(earlier, min(len(earlier), rng.randint(0, 3))):
        match rng.choice(["requires", "requires_any", "requires_any", "after", "after", "data", "default", "when"]):
            case "data":
                written["input_payload"][source] = ref(f"{source}.result.{rng.choice(['n', 'n', 'n', 'absent'])}")
            case "default":
                written["input_payload"][source] = ref(f"{source}.result.n", default=-1)
            case "when":
                written["when"] = rng.choice(
                    [
                        cond(f"{source}.result.n", "lt", 2),
                        cond(f"{source}.result.absent", "eq", 1),
                        cond(f"{source}.status", "ne", "succeeded"),
                    ]
                )
            case link:
                written.setdefault(link, []).append(source)
    return written


def random_plan(rng):
    names = [f"t{number}" for number in range(rng.randint(2, 14))]
    tasks = [random_task(rng, name, names[:number]) for number, name in enumerate(names)]
    edges = [edge(*sorted(rng.sample(names, 2), key=names.index), "governance")] if rng.random() < 0.3 else []
    return {"tasks": tasks, "edges": edges, "output": {name: ref(f"{name}.result") for name in names}}


def run(plan, fates, rng):
    """What a task does is fixed by its fate. Only the order of things is left to chance."""

    def report(work):
        fails = fates[work.task_id] == "fails" or (fates[work.task_id] == "flaky" and work.attempt == 1)
        return failure() if fails else Report(status="success", result=work.input)

    def take(ready):
        lease, work = world.claim(ready)
        assert not work.gated or world.do(attempts.pass_gate, lease)
        running.append((lease, work))

    def look_ahead():
        ahead, done = inline.Lookahead(world.state, world.rules, "shop", CATALOG.executors), []
        while rng.random() < 0.9 and (work := ahead.next()):
            done.append((work, report(work)))
            if done[-1][1].status == "success":
                ahead.succeeded(work.task_id, work.input)
        slices.append(done)

    def finish():
        lease, work = running.pop(rng.randrange(len(running)))
        assert world.do(attempts.finish, lease, report(work))

    def review(asking):
        world.do(
            reviews.vote,
            asking,
            asking.call,
            BOB,
            "rejected" if fates[asking.task_id] == "refused" else "approved",
            "no",
        )

    world = World({**plan, "tasks": rng.sample(plan["tasks"], len(plan["tasks"]))})
    running, slices = [], []
    while not world.ended:
        moves = [look_ahead, lambda: world.pass_time(3)]
        moves += [lambda t=ready: take(t) for ready in world.with_status("runnable")]
        moves += [lambda t=asking: review(t) for asking in world.with_status("waiting_approval")]
        moves += [finish] * len(running) + [lambda: world.do(inline.commit, "worker", slices.pop(0))] * len(slices)
        rng.choice(moves)()
    tasks = {
        t.task_id: (t.status, t.reason_code, t.reason_message, t.result, t.attempts) for t in world.state.tasks.values()
    }
    return world.state.head.status, world.state.head.output, tasks


def test_random_graphs_end_the_same_way_whatever_order_their_tasks_finish_in():
    seen = Counter()
    for seed in range(250):
        rng = random.Random(seed)
        plan = random_plan(rng)
        fates = {t["task_id"]: rng.choice(["works"] * 6 + ["fails", "flaky", "refused"]) for t in plan["tasks"]}
        try:
            first = run(plan, fates, rng)
        except Refused:
            continue
        for _ in range(4):
            assert run(plan, fates, rng) == first, f"seed {seed}"
        seen.update([first[0], *(ending[1] for ending in first[2].values())])

    endings = {"completed", "partially_completed", "failed", "blocked"}
    reasons = {"upstream_failed", "upstream_blocked", "upstream_skipped", "condition_false", "condition_error"}
    reasons |= {"governance_denied", "input_missing", "approval_rejected", "executor_error"}
    assert endings | reasons <= seen.keys(), "the graphs must reach every row of the run table"
