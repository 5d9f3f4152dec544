"""Drives the pure scheduler with no I/O, and checks its invariants after every step."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from synedrix.domain.governance.policy import PolicySet
from synedrix.domain.governance.principals import Principal
from synedrix.domain.limits import Limits
from synedrix.domain.plans.compiler import Submission, compile_plan
from synedrix.domain.records import Goal
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling import attempts, control, waking
from synedrix.domain.scheduling.scheduler import settle, tick
from synedrix.domain.scheduling.state import GoalState, Head, Rules
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.work import Lease, Report
from synedrix.domain.statuses import EXECUTION_ENDINGS, GRAPH_ENDINGS, TASK_ENDINGS
from tests.plans.support import executor

CATALOG = Catalog(
    [
        executor("quick", type="deterministic_function", inline=True),
        executor("slow", type="deterministic_function"),
        executor("note", side_effect_class="low"),
        executor("pay", side_effect_class="irreversible"),
        executor("wire", side_effect_class="high", idempotent=False),
        executor("screen", type="deterministic_function"),
    ]
)
ALICE = Submission("acme", "alice")
BOB = Principal("bob", "acme", frozenset(["approver"]))


def failure(code="boom", *, no_effect=True):
    return Report(status="failure", errors=[{"code": code, "message": code, "retryable": True}], no_effect=no_effect)


class World:
    def __init__(self, plan, policies=(), catalog=CATALOG, *, salt=None, watch=lambda step: None):
        """`watch` is shown each settled step, where the ledger would write it."""
        self.now, self.catalog, self.watch = datetime(2030, 1, 1, tzinfo=UTC), catalog, watch
        self.enact(policies)
        compiled = compile_plan(plan, ALICE, catalog, Limits())
        names = {"tenant_id": "acme", "goal_id": "g1", "correlation_id": "c1", "submitter": "alice", "purpose": ""}
        goal = Goal(**names, priority=3, business_instance_id=None, created_at=self.now, input=compiled.input)
        self.state = GoalState(goal, Head(clock=self.now), compiled.structure, salt)
        self.events, self.outcomes, self.executions, self.approvals = [], [], {}, {}
        self.leases = []
        self.do(control.start)

    def enact(self, policies):
        self.rules = Rules(self.catalog, PolicySet(policies), Limits())

    def do(self, operation, *arguments):
        self.now += timedelta(milliseconds=1)
        self.step = step = Step(self.state, self.rules, self.now)
        value = operation(step, *arguments)
        settle(step)
        self.events += step.events
        self.outcomes += step.outcomes
        self.executions |= step.executions
        self.approvals |= step.approvals
        self.watch(step)
        self._check()
        return value

    def as_holder(self, lease, operation, *arguments):
        """What a running agent asks of the control plane. `None` if its lease has gone."""

        def fenced(step):
            if not (task := attempts.holder(step, lease)):
                return None
            waking.expire(step, task)
            return operation(step, task, *arguments)

        return self.do(fenced)

    def pass_time(self, seconds):
        self.now += timedelta(seconds=seconds)
        self.do(tick)

    def claim(self, task):
        lease = Lease("acme", task.execution.execution_id, f"lease-{len(self.events)}")
        return lease, self.do(attempts.claim, lease, "worker", self.catalog.executors)

    def begin(self, name, hooks=()):
        """The lease and the work of a call that has passed the gate, or `None`."""
        lease, work = self.claim(self.state.tasks[name])
        return (lease, work) if not work.gated or self.do(attempts.pass_gate, lease, hooks) else None

    def call(self, name, report):
        lease, work = self.begin(name)
        self.do(attempts.finish, lease, report)
        return work

    def answer(self, name, operation, *arguments):
        """What a person says to a task's first pending request."""
        asking = self.state.asking(self.state.tasks[name].requests[0].approval_id)
        return self.do(operation, *asking, BOB, *arguments)

    def standing(self, name):
        return self.state.tasks[name].status, self.state.tasks[name].reason_code

    def with_status(self, status):
        return [task for task in self.state.tasks.values() if task.status == status]

    @property
    def ended(self):
        return self.state.head.status in GRAPH_ENDINGS

    def _check(self):
        head, tasks = self.state.head, self.state.tasks.values()
        assert head.status != "active" or head.due_at, "an active goal must have a due time"
        assert self.ended == all(task.status in TASK_ENDINGS for task in tasks)
        outcomes = Counter(outcome["execution_context"]["execution_id"] for outcome in self.outcomes)
        for name, execution in self.executions.items():
            assert outcomes[name] == (execution.status in EXECUTION_ENDINGS)
            assert (execution.status in EXECUTION_ENDINGS) != bool(self.state.executing(name))
        for name, approval in self.approvals.items():
            assert (approval.status == "pending") == bool(self.state.asking(name))
        for task in tasks:
            stuck = task.status == "pending" and not (task.reason_code or task.postponed)
            assert not stuck or self.state.unended_sources.get(task.task_id, 1), f"{task.task_id} was never decided"
        known = {"g1", *(event["event_id"] for event in self.events)}
        assert all(event["causation_id"] in known for event in self.step.events)
