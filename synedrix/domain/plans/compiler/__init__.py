"""From a plan to a validated graph. This is the only way to make one, or to change one."""

from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from synedrix.domain.errors import Problem, Refused, refused, show_path
from synedrix.domain.limits import Limits
from synedrix.domain.plans.compiler.binding import bind, check_scope
from synedrix.domain.plans.compiler.dataflow import check_dataflow
from synedrix.domain.plans.compiler.drafts import Draft, Submission, add_edge, draft_task
from synedrix.domain.plans.compiler.reachability import check_reachability, topological_order
from synedrix.domain.plans.plan import Plan, PlanEdge, PlanTask
from synedrix.domain.plans.structure import Node, Repair, Structure
from synedrix.domain.records import Link, TaskDefinition
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.values import Json, encode, fingerprint, to_text
from synedrix.domain.values.documents import storage_problems
from synedrix.domain.values.forms import Findings, read_form
from synedrix.domain.values.references import parse_template

__all__ = ["Compiled", "Submission", "compile_plan", "compile_repair"]


@dataclass(frozen=True)
class Compiled:
    purpose: str
    input: dict[str, Json]
    business_instance_id: str | None
    structure: Structure
    warnings: list[Problem]
    priority: int


def compile_plan(
    document: Json,
    submission: Submission,
    catalog: Catalog,
    limits: Limits,
    bound: Mapping[str, TaskDefinition] | None = None,
) -> Compiled:
    """Compile a storable value, or raise `Refused` with every problem. Tasks in `bound` keep their executors."""
    findings = Findings()
    plan = findings.read(Plan, document)
    if plan is None:
        raise Refused(findings.errors)
    _check_size(plan, limits)
    submission = submission.within(plan.business_instance_id)
    check_scope(plan.tenant_id, plan.business_instance_id, (), submission, findings)
    if not plan.tasks:
        findings.error("no_terminal_path", ("tasks",), "a plan needs at least one task")

    drafts, known = _read_tasks(plan, findings, limits)
    if sum(draft.task.for_each.max_items for draft in drafts.values() if draft.task.for_each) > limits.max_tasks:
        message = f"the max_items of all tasks together are more than the limit of {limits.max_tasks:,}"
        findings.error("limit_exceeded", ("tasks",), message)
    for index, written in enumerate(plan.edges):
        if edge := findings.read(PlanEdge, written, ("edges", index)):
            check_scope(edge.tenant_id, None, ("edges", index), submission, findings)
            add_edge(edge, ("edges", index), drafts, known, findings, limits)
    links = _link(drafts, known, findings, limits)
    for draft in drafts.values():
        bind(draft, submission, catalog, findings, (bound or {}).get(draft.task.task_id))

    order = topological_order(drafts, findings)
    output = parse_template(plan.output, ("output",), findings.reporter("invalid_document"))
    goal = {"submitter": submission.submitter} | ({} if submission.parameters else {"input": plan.input})
    accepted = {
        name
        for name, kept in (bound or {}).items()
        if name in drafts and kept.input_payload == drafts[name].task.input_payload
    }
    check_dataflow(order, output, goal, submission.parameters, known, catalog, findings, accepted)
    if not findings.errors:
        check_reachability(order, findings)
    findings.refuse_if_any()

    tasks = [draft.definition for draft in drafts.values() if draft.definition]
    structure = Structure(tasks, links, plan.output, to_text({k: v for k, v in document.items() if k != "input"}))
    return Compiled(
        plan.purpose, plan.input, submission.business_instance_id, structure, findings.warnings, plan.priority
    )


def compile_repair(
    written: list[Json], before: Structure, submission: Submission, catalog: Catalog, limits: Limits
) -> Repair:
    """Link and bind a task's fallback or remediation. Their paths and cycles were checked with the whole plan."""
    findings, known = Findings(), ChainMap[str, Json](dict.fromkeys(task["task_id"] for task in written), before.nodes)
    drafts = {
        task["task_id"]: draft_task(read_form(PlanTask, task), (task["task_id"],), findings, limits) for task in written
    }
    for edge in (edge for name in drafts for edge in before.written_edges.get(name, ())):
        add_edge(read_form(PlanEdge, edge), ("edges",), drafts, known, findings, limits)
    for draft in drafts.values():
        kept = before.nodes.get(draft.task.task_id)
        bind(draft, submission, catalog, findings, kept.task if kept else None)
    links = _link(drafts, known, findings, limits)
    findings.refuse_if_any()
    nodes = [Node(draft.definition, links=draft.edges) for draft in drafts.values() if draft.definition]
    # Of the version before and of the change, since hashing the whole graph for each repair would be quadratic.
    graph_hash = "sha256:" + fingerprint([before.graph_hash, [node.shape for node in nodes]])
    return Repair(written, [node.task for node in nodes], links, graph_hash)


def _check_size(plan: Plan, limits: Limits) -> None:
    problems = storage_problems(plan.input, ("input",), limits.max_value_bytes, limits.max_value_depth)
    sizes = [("tasks", len(plan.tasks), limits.max_tasks), ("edges", len(plan.edges), limits.max_edges)]
    for name, count, most in sizes:
        if count > most:
            problems.append(Problem("limit_exceeded", f"{count:,} {name} are more than the limit of {most:,}", name))
    if problems:
        raise Refused(problems)


def _read_tasks(plan: Plan, findings: Findings, limits: Limits) -> tuple[dict[str, Draft], dict[str, int]]:
    """The readable tasks, and the position of every id: a task with a mistake in it still exists."""
    drafts: dict[str, Draft] = {}
    known: dict[str, int] = {}
    for index, written in enumerate(plan.tasks):
        at = ("tasks", index)
        task = findings.read(PlanTask, written, at)
        if task and "approval" in written and written["approval"] is None:
            # Someone meant to ask a person. Reading it as "no approval" would run the task unasked.
            findings.error("invalid_document", (*at, "approval"), "this is empty. Write approval: {} for the defaults.")
        name = written.get("task_id") if isinstance(written, dict) else None
        if isinstance(name, str) and known.setdefault(name, index) != index:
            findings.error("duplicate_task", (*at, "task_id"), f'"{name}" is already the id of tasks[{known[name]}]')
        elif task:
            drafts[task.task_id] = draft_task(task, at, findings, limits)
    return drafts, known


def _link(drafts: dict[str, Draft], known: Collection[str], findings: Findings, limits: Limits) -> list[Link]:
    links: list[Link] = []
    room = limits.max_plan_bytes
    for draft in drafts.values():
        links += draft.links(known, findings)
        if len(links) > limits.max_edges:
            raise refused("limit_exceeded", f"more than the limit of {limits.max_edges:,} edges", "tasks")
        for link in draft.edges if draft.conditions else ():
            if link.condition and (room := room - len(encode(link.condition))) < 0:
                message = (
                    f"conditions are larger than the limit of {limits.max_plan_bytes:,} bytes, "
                    "counted once for each task that they read"
                )
                raise refused("limit_exceeded", message, show_path(draft.at))
    return links
