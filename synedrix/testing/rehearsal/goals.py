"""One tenant's goals in memory, on a clock that moves only when it is told to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from synedrix.domain.errors import Problem
from synedrix.domain.records import Approval, ToolCallRecord
from synedrix.domain.scheduling import control, undoing
from synedrix.domain.scheduling.scheduler import settle, tick
from synedrix.domain.scheduling.state import GoalState, Rules
from synedrix.domain.scheduling.step import Row, Step
from synedrix.domain.scheduling.tasks import Attempt
from synedrix.domain.scheduling.undoing.effects import Try
from synedrix.domain.statuses import DueKind

T = TypeVar("T")


@dataclass
class Kept:
    """A goal's state, and those of its records that are read again."""

    state: GoalState
    warnings: list[Problem]
    graph: Row = field(default_factory=dict)
    executions: dict[str, Attempt] = field(default_factory=dict)
    approvals: dict[str, Approval] = field(default_factory=dict)
    events: list[Row] = field(default_factory=list)
    # By execution and hop, which is 0 for a task's own call.
    intents: dict[tuple[str, int], Row] = field(default_factory=dict)
    results: dict[tuple[str, int], Row] = field(default_factory=dict)
    late_successes: dict[str, Row] = field(default_factory=dict)

    def write(self, step: Step) -> None:
        for version in step.versions:
            self.graph = dict(version.graph)
        if change := step.graphs.get(self.state.head.graph_version):
            self.graph |= vars(change) | {"activated_at": change.activated_at or self.graph["activated_at"]}
        self.executions |= step.executions
        self.approvals |= step.approvals
        self.events += step.events
        for table, rows in ((self.intents, step.intents), (self.results, step.effect_results)):
            table |= {(row["execution_id"], row.get("hop", 0)): row | {"at": step.now} for row in rows}
        for late in step.late_reports:
            if late["status"] in ("success", "partial") and "-hop" not in late["lease_id"]:
                self.late_successes[late["execution_id"]] = late

    def tries(self, idempotency_key: str) -> Iterator[Try]:
        """Asked only while no call runs."""
        for (name, hop), intent in self.intents.items():
            if intent["idempotency_key"] == idempotency_key and not hop:
                result, late = self.results.get((name, hop), {}), self.late_successes.get(name, {})
                yield Try(bool(result), result.get("happened"), bool(late), late.get("result"), None)

    def tool_call(self, execution_id: str, hop: int) -> ToolCallRecord:
        intent, result = self.intents[execution_id, hop], self.results[execution_id, hop]
        return ToolCallRecord(**intent | result, hop_index=hop, started_at=intent["at"], completed_at=result["at"])

    @property
    def is_void(self) -> bool:
        """It was cancelled before it could act, so another goal may take its place."""
        nested = any(execution.executor_type == "workflow" for execution in self.executions.values())
        acted = any(intent.get("side_effect_class") != "none" for intent in self.intents.values())
        return self.state.head.status == "cancelled" and not (acted or nested)


class Goals:
    def __init__(self, rules: Rules) -> None:
        self.rules, self.now = rules, datetime.now(UTC)
        self.by_id: dict[str, Kept] = {}
        self.by_key: dict[str, Kept] = {}
        self.chores: dict[tuple[DueKind, str], None] = {}
        # Those that have changed since this was last emptied.
        self.changed: dict[str, Kept] = {}
        # The tasks that wait for a message, by goal and task, oldest first.
        self.receivers: dict[tuple[str, str], None] = {}

    def create(self, state: GoalState, key: str, warnings: list[Problem], proposed: bool = False) -> Kept:
        kept = self._add(state, key, warnings)
        self.change(state.goal.goal_id, lambda step: control.start(step, proposed))
        return kept

    def change(self, goal_id: str, operation: Callable[[Step], T]) -> T:
        step = Step(self.by_id[goal_id].state, self.rules, self.now)
        value = operation(step)
        settle(step)
        self._write(step)
        if step.undoing:
            self._add(step.undoing, undoing.key_of(goal_id), [])
        if first := control.start_undoing(step):
            self._write(first)
        return value

    def _add(self, state: GoalState, key: str, warnings: list[Problem]) -> Kept:
        # With no salt, records hold their content and not a reference to it.
        state.payloads.salt = None
        kept = self.by_id[state.goal.goal_id] = self.by_key[key] = Kept(state, warnings)
        return kept

    def _write(self, step: Step) -> None:
        goal_id = step.state.goal.goal_id
        self.changed[goal_id] = self.by_id[goal_id]
        self.by_id[goal_id].write(step)
        self.chores |= dict.fromkeys(sorted(step.chores))
        for task_id, wait in step.receivers.items():
            if not (wait and wait.passed_over):
                self.receivers.pop((goal_id, task_id), None)
            if wait:
                self.receivers[goal_id, task_id] = None

    def pass_time(self, end: datetime) -> bool:
        """Move the clock to the next deadline, and act on that. False if there is none before `end`, where it stops."""
        due = {name: at for name, kept in self.by_id.items() if (at := kept.state.next_deadline(self.now))}
        self.now = max(self.now, min([end, *due.values()]))
        first = next((name for name, at in due.items() if at <= self.now), None)
        if first:
            self.change(first, tick)
        return first is not None
