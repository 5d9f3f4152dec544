"""Shorthand to edges."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from synedrix.domain.errors import Path
from synedrix.domain.limits import Limits
from synedrix.domain.plans.plan import PlanEdge, PlanTask
from synedrix.domain.plans.structure import GIVEN, reads_ending, reads_item
from synedrix.domain.records import Accepts, Link, TaskDefinition
from synedrix.domain.statuses import EdgeType
from synedrix.domain.values import Json, fingerprint
from synedrix.domain.values.conditions import Condition, oversize, parse_condition, reads
from synedrix.domain.values.contracts import Contract
from synedrix.domain.values.documents import storage_problems
from synedrix.domain.values.forms import Findings, suggest
from synedrix.domain.values.references import Constant, Reference, Template, parse_template, references

_SHORTHAND: dict[str, Accepts] = {"requires": "success", "requires_any": "any_of", "after": "every_ending"}


@dataclass(frozen=True)
class Submission:
    """Whose plan this is, according to the credential."""

    tenant_id: str
    submitter: str
    business_instance_id: str | None = None
    capabilities: Collection[str] | None = None
    # A replan cannot move a goal into a Business Instance, as a first plan may.
    instance_is_fixed: bool = False
    # For a recipe that is checked with no goal: all that is known of the input.
    parameters: Contract | None = None
    # Only a goal that undoes another may use the built-ins for that. In it, a skip does not spread.
    undoing: bool = False
    # How many groups lie around this plan.
    depth: int = 0

    def within(self, business_instance_id: str | None) -> "Submission":
        fixed = self.instance_is_fixed or self.business_instance_id
        return self if fixed else replace(self, business_instance_id=business_instance_id)


@dataclass(slots=True)
class Need:
    source: str
    edge_type: EdgeType
    accepts: Accepts
    at: Path
    condition: Json = None


@dataclass(slots=True)
class Draft:
    """A task on its way through the compiler."""

    task: PlanTask
    at: Path
    input: Template
    needs: list[Need] = field(default_factory=list)
    # `guards` must all hold for the task to run. `conditions` also has the one that only asks for approval.
    guards: list[Condition] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    # The fallback and the remediation, which are checked as if they were tasks but add no edges yet.
    alternatives: list["Draft"] = field(default_factory=list)
    # The tasks that the input reads, and those whose ending the `when` reads.
    feeders: Collection[str] = ()
    handles: set[str] = field(default_factory=set)
    items: Template | None = None
    until: Condition | None = None
    compensation: "Draft | None" = None
    own_condition: Json = None
    edges: list[Link] = field(default_factory=list)
    definition: TaskDefinition | None = None

    def go_on_after_skips(self) -> None:
        for need in self.needs:
            if (need.edge_type, need.accepts) == ("requires", "success"):
                need.accepts = "absence"

    def links(self, known: Collection[str], findings: Findings) -> list[Link]:
        distinct: dict[tuple[str, ...], Link] = {}
        # A condition is shared by the links from every task that it reads.
        prints = {id(None): ""}
        for need in self.needs:
            if need.source not in known:
                findings.error("unknown_task", need.at, no_such_task(need.source, known))
                continue
            if id(need.condition) not in prints:
                prints[id(need.condition)] = fingerprint(need.condition)
            # A rollback reads what it can of a task that failed.
            accepts = "every_ending" if need.accepts == "absence" and need.source in self.handles else need.accepts
            if (key := (need.source, need.edge_type, accepts, prints[id(need.condition)])) not in distinct:
                distinct[key] = Link(
                    source_task_id=need.source,
                    target_task_id=self.task.task_id,
                    edge_type=need.edge_type,
                    accepts=accepts,
                    condition=need.condition,
                )
        self.edges = list(distinct.values())
        return self.edges


def no_such_task(name: str, known: Collection[str]) -> str:
    if dotted_id := next((other for other in known if other.startswith(f"{name}.")), None):
        return f'there is no task "{name}". For an id with a dot, write the path as a list: [{dotted_id}, result].'
    return f'there is no task "{name}".{suggest(name, known)}'


def draft_task(task: PlanTask, at: Path, findings: Findings, limits: Limits) -> Draft:
    draft = Draft(task, at, _input(task.input_payload, (*at, "input_payload"), findings, limits))
    for name, accepts in _SHORTHAND.items():
        if sources := getattr(task, name):
            places = {source: n for n, source in enumerate(sources)}
            draft.needs += [Need(source, "requires", accepts, (*at, name, n)) for source, n in places.items()]
    if not isinstance(draft.input, Constant):
        needs = [need for read in references(draft.input) for need in _needs([read], "data")]
        draft.needs += needs
        draft.feeders = {need.source for need in needs}
    if task.for_each:
        _add_items(draft, task.for_each.items, findings)
    # An empty `when:` is a condition that someone forgot to write, not the absence of one.
    if "when" in task.model_fields_set and _add_guard(draft, task.when, (*at, "when"), findings, limits) == set():
        draft.own_condition = task.when
    if task.approval and "when" in task.approval.model_fields_set:
        condition = _condition(draft, task.approval.when, (*at, "approval", "when"), findings, limits)
        draft.needs += _needs(reads(condition) if condition else (), "data")
    if task.repeat:
        _add_rounds(draft, task.repeat.until, findings, limits)
    if undo := task.compensation:
        here = (*at, "compensation")
        written = PlanTask(task_id=task.task_id, **undo.model_dump(exclude={"input_payload"}))
        draft.compensation = Draft(
            written, here, _input(undo.input_payload, (*here, "input_payload"), findings, limits)
        )
    for name, other in (("fallback", task.fallback), ("remediation", task.remediation)):
        if other:
            written = PlanTask(task_id=task.task_id, required_capability=other.required_capability)
            if name == "fallback" and task.approval_mode != "none":
                # It will run under the task's own approval, which must suit its executor too.
                written = written.model_copy(update={"approval": task.approval, "approval_mode": task.approval_mode})
            if other.input_payload is None:
                input = draft.input
            else:
                input = _input(other.input_payload, (*at, name, "input_payload"), findings, limits)
            needs = list(_needs(references(input), "data"))
            draft.alternatives.append(Draft(written, (*at, name), input, needs))
    return draft


def _add_items(draft: Draft, written: Json, findings: Findings) -> None:
    here = (*draft.at, "for_each", "items")
    draft.items = items = parse_template(written, here, findings.reporter("invalid_document"))
    draft.needs += (need for read in references(items) for need in _needs([read], "data"))
    if not isinstance(items.value if isinstance(items, Constant) else items, list | Reference):
        findings.error("invalid_document", here, "must be a list, or a reference such as {$from: order.result.lines}")


def _add_rounds(draft: Draft, until: Json, findings: Findings, limits: Limits) -> None:
    if condition := _condition(draft, until, (*draft.at, "repeat", "until"), findings, limits):
        draft.until = draft.conditions.pop()
        draft.needs += _needs(reads(condition), "data")
    # What a round reads of its own task is the round before, which is no cycle.
    draft.needs = [need for need in draft.needs if (need.source, need.edge_type) != (draft.task.task_id, "data")]


def _input(payload: dict[str, Json], at: Path, findings: Findings, limits: Limits) -> Template:
    if not payload:
        return Constant(payload)
    findings.errors += storage_problems(payload, at, limits.max_value_bytes, limits.max_value_depth)
    return parse_template(payload, at, findings.reporter("invalid_document"))


def add_edge(
    edge: PlanEdge, at: Path, drafts: dict[str, Draft], known: Collection[str], findings: Findings, limits: Limits
) -> None:
    if edge.target_task_id not in known:
        findings.error("unknown_task", (*at, "target_task_id"), no_such_task(edge.target_task_id, known))
    if not (draft := drafts.get(edge.target_task_id)):
        return
    source, here, written = edge.source_task_id, (*at, "condition"), edge.condition
    need = Need(source, edge.edge_type, "success", (*at, "source_task_id"))
    if edge.edge_type == "governance":
        if written is None:
            written = {"source": [source, "result", "decision"], "op": "eq", "value": "allow"}
        draft.needs.append(replace(need, condition=written))
        if (source in known or edge.condition) and (condition := _condition(draft, written, here, findings, limits)):
            draft.guards += [] if reads_item(condition) else [condition]
            draft.needs += (other for other in _needs(reads(condition), "data") if other.source != source)
    elif edge.edge_type == "conditional":
        if source not in (_add_guard(draft, written, here, findings, limits) or ()):
            draft.needs.append(replace(need, condition=written))
    elif written is not None:
        findings.error("invalid_condition", here, f"a {edge.edge_type} edge takes no condition; make it conditional")
    elif edge.edge_type == "requires" or source not in draft.feeders:
        draft.needs.append(need)


def _condition(draft: Draft, written: Json, at: Path, findings: Findings, limits: Limits) -> Condition | None:
    if not (condition := parse_condition(written, at, findings.reporter("invalid_condition"))):
        return None
    if message := oversize(condition, limits.max_condition_comparisons, limits.max_condition_depth):
        findings.error("limit_exceeded", at, message)
        return None
    draft.conditions.append(condition)
    return condition


def _add_guard(draft: Draft, written: Json, at: Path, findings: Findings, limits: Limits) -> set[str] | None:
    """Add a `when`. Returns the tasks that it reads, or `None` if it is not valid."""
    if not (condition := _condition(draft, written, at, findings, limits)):
        return None
    needs = list(_needs(reads(condition), "conditional", written))
    draft.guards += [] if reads_item(condition) else [condition]
    draft.needs += needs
    draft.handles |= {need.source for need in needs if need.accepts == "every_ending"}
    return {need.source for need in needs}


def _needs(read: Iterable[Reference], edge_type: EdgeType, condition: Json = None) -> Iterator[Need]:
    """One link for each task that these references read together."""
    by_source: dict[str, list[Reference]] = {}
    for reference in read:
        if reference.path[0] not in GIVEN:
            by_source.setdefault(str(reference.path[0]), []).append(reference)
    for source, group in by_source.items():
        accepts: Accepts = "absence" if all(reference.lenient for reference in group) else "success"
        if any(reads_ending(reference.path) for reference in group):
            accepts = "every_ending"
        yield Need(source, edge_type, accepts, group[0].at, condition)
