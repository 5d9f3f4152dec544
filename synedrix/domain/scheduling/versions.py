"""Graph versions: the first, and the rules by which a replan makes the next."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from msgspec import structs

from synedrix.domain.catalog import Catalog, bound_key
from synedrix.domain.compiler import Submission, compile_plan
from synedrix.domain.demands import missing_steps
from synedrix.domain.errors import Conflict, Problem, Refused, show_path
from synedrix.domain.messages import Diff
from synedrix.domain.principals import covered
from synedrix.domain.records import TaskGraph
from synedrix.domain.scheduling.moves import abandon_execution, move_graph, withdraw_requests
from synedrix.domain.scheduling.state import Conversation, GoalState, Rules, TaskState
from synedrix.domain.scheduling.step import ORCHESTRATOR, Actor, GraphChange, Step
from synedrix.domain.statuses import TASK_ENDINGS, Trigger
from synedrix.domain.structure import Node, Structure
from synedrix.domain.values import Json, digest, fingerprint

# What an agent's conversation rests on. It goes on through any other change, such as a new link.
_OF_A_CONVERSATION = frozenset({"required_capability", "executor", "input_payload", "active_tool_set"})


@dataclass(frozen=True)
class Revision:
    """A checked replan that has not been applied."""

    structure: Structure
    diff: Diff
    warnings: list[Problem]
    no_effect: Collection[str]
    author: str | None


def activate(step: Step, by: str, cause: str, trigger: Trigger | None = None, reason: str | None = None) -> None:
    """Store the state's structure as the next version, and queue every task that can be decided."""
    state, goal, head = step.state, step.state.goal, step.state.head
    head.graph_version += 1
    head.status, head.output = "validated", None
    graph = TaskGraph(
        tenant_id=goal.tenant_id,
        business_instance_id=goal.business_instance_id,
        task_graph_id=state.task_graph_id,
        goal_id=goal.goal_id,
        graph_version=head.graph_version,
        planning_mode="adapted" if trigger else "recipe",
        status="validated",
        created_by=by,
        created_at=step.now,
        activated_at=step.now,
        correlation_id=goal.correlation_id,
        graph_hash=state.structure.graph_hash,
        replan_trigger=trigger,
        replan_reason=reason,
    )
    step.versions.append((graph, state.structure))
    move_graph(step, "active", "goal.activated")
    for name, unended in state.unended_sources.items():
        if not unended:
            state.tasks[name].cause = cause
            step.undecided.append(name)


def revise(
    state: GoalState, rules: Rules, plan: Json, author: Submission | None, no_effect: Collection[str] = ()
) -> Revision:
    """Check a whole new plan, changing nothing. With no author it is a repair, which redoes only what it changes."""
    goal, head, nodes = state.goal, state.head, state.structure.nodes
    if head.status in ("completed", "cancelled"):
        raise Conflict(f"a {head.status} goal cannot be replanned")
    if head.graph_version >= (most := rules.limits.max_graph_versions):
        raise Refused([Problem("limit_exceeded", f"the goal has reached the limit of {most} graph versions")])
    if stray := [name for name in no_effect if name not in nodes or not _is_doubtful_failure(state.tasks[name])]:
        raise Refused(f'no_effect: "{stray[0]}" is not a task that failed with an unknown effect')
    standing = frozenset(name for name, task in state.tasks.items() if not author or _stands(task))
    fixed = {name: why for name, task in state.tasks.items() if name not in no_effect and (why := _why_fixed(task))}
    submission = Submission(
        goal.tenant_id,
        goal.submitter,
        goal.business_instance_id,
        author.capabilities if author else None,
        instance_is_fixed=True,
    )
    bound = {name: nodes[name].task for name in standing | fixed.keys()}
    compiled = compile_plan({**plan, "input": goal.input}, submission, rules.catalog, rules.limits, bound)
    structure = _keep_declarations(state.structure, compiled.structure, fixed)
    after = structure.nodes

    diff = Diff(from_version=head.graph_version, to_version=head.graph_version + 1)
    diff.added = [name for name in after if name not in nodes]
    for name, node in nodes.items():
        task = state.tasks[name]
        if name not in after:
            diff.removed.append(name)
        elif after[name].shape != node.shape:
            diff.changed[name] = _differences(node, after[name])
        elif name in standing or (
            task.status == "pending" and task.input is not None and (task.attempts or task.granted)
        ):
            diff.kept.append(name)
        elif task.status != "pending" or task.input is not None:
            diff.redone.append(name)

    problems = list(islice(_forbidden_changes(diff, fixed, structure), 100))
    if author:
        problems += islice(_beyond_authority(diff, structure, author, rules.catalog), 100)
        problems += islice(missing_steps(goal, structure, rules.policies, frozenset(diff.kept)), 100)
    if problems:
        raise Refused(problems, compiled.warnings)
    warnings = [*compiled.warnings, *_forgotten_effects(state, diff)]
    return Revision(structure, diff, warnings, no_effect, author.submitter if author else None)


def _forgotten_effects(state: GoalState, diff: Diff) -> Iterator[Problem]:
    for name, changes in diff.changed.items():
        if (talk := state.tasks[name].conversation) and talk.acted and not _OF_A_CONVERSATION.isdisjoint(changes):
            message = f'the agent of "{name}" has had side effects. It will start over, and may propose them again'
            yield Problem("effects_may_repeat", message, "tasks")


def _keep_declarations(before: Structure, after: Structure, fixed: Collection[str]) -> Structure:
    """What an executor declares today does not change a task that has run, or no replan could ever keep that task."""
    differing = [
        name
        for name in fixed
        if name in after.nodes
        and after.nodes[name].shape != before.nodes[name].shape
        and bound_key(after.nodes[name].task) == bound_key(before.nodes[name].task)
    ]
    if not differing:
        return after
    old, new = ({task["task_id"]: task for task in version.plan()["tasks"]} for version in (before, after))
    as_written = {name for name in differing if fingerprint(old[name]) == fingerprint(new[name])}
    tasks = [(before.nodes[name] if name in as_written else node).task for name, node in after.nodes.items()]
    return Structure(tasks, after.links, after.output, after.plan_text)


def _stands(task: TaskState) -> bool:
    """Whether an unchanged task keeps its state through a replan."""
    if task.status in TASK_ENDINGS:
        return task.status == "succeeded" or task.reason_code in ("policy_blocked", "approval_rejected")
    return task.status != "pending"


def _is_doubtful_failure(task: TaskState) -> bool:
    return task.uncertain and task.status in ("failed", "blocked", "skipped")


def _why_fixed(task: TaskState) -> str | None:
    if task.status == "succeeded":
        return "it has succeeded"
    if task.execution and task.execution.effect_intended:
        return "its effect is in flight"
    if _is_doubtful_failure(task):
        return "its effect may have happened. Replan it unchanged to retry it, or check and name it in no_effect"
    return "its effect may have happened" if task.uncertain else None


def _forbidden_changes(diff: Diff, fixed: dict[str, str], after: Structure) -> Iterator[Problem]:
    for name in diff.removed:
        if name in fixed:
            yield Problem("task_fixed", f'"{name}" cannot be dropped: {fixed[name]}', "tasks")
    for index, name in enumerate(after.nodes):
        if name in fixed and name in diff.changed:
            message = f'"{name}" cannot be changed ({", ".join(diff.changed[name])}): {fixed[name]}'
            yield Problem("task_fixed", message, show_path(("tasks", index)))


def _beyond_authority(diff: Diff, after: Structure, author: Submission, catalog: Catalog) -> Iterator[Problem]:
    """A key limited to some capabilities may leave other tasks as they are, but not change or redo them."""
    touched = {*diff.changed, *diff.redone}
    for index, (name, node) in enumerate(after.nodes.items() if author.capabilities is not None else ()):
        for capability in catalog.capabilities_of(node.task) if name in touched else ():
            if not covered(capability, author.capabilities or ()):
                yield Problem("authority_exceeded", f'this key may not use "{capability}"', show_path(("tasks", index)))


def _differences(before: Node, after: Node) -> list[str]:
    def parts(node: Node) -> dict[str, Json]:
        return {**node.task.__dict__, "links": sorted(map(fingerprint, node.links))}

    old, new = parts(before), parts(after)
    return [
        name
        for name in old
        if name not in ("app", "inline", "purpose") and fingerprint(old[name]) != fingerprint(new[name])
    ]


def apply_revision(
    step: Step, revision: Revision, trigger: Trigger, reason: str, actor: Actor = ORCHESTRATOR, cause: str | None = None
) -> None:
    state, head, diff = step.state, step.state.head, revision.diff
    payload = {
        "trigger": trigger,
        "reason": reason,
        "graph_version": diff.to_version,
        "graph_hash": revision.structure.graph_hash,
        "plan_digest": digest(revision.structure.plan()),
        "no_effect": list(revision.no_effect),
        **diff.model_dump(include={"added", "removed", "changed", "redone"}),
    }
    cause = step.emit_for_goal("goal.replanned", payload, actor, cause)
    if revision.author and revision.author not in head.authors:
        head.authors.append(revision.author)
    before, kept = state.tasks, set(diff.kept)
    for name, task in before.items():
        if name not in kept and (task.execution or task.requests()):
            task.cause = cause
            if task.execution:
                abandon_execution(step, task, "skipped", "superseded", "a replan changed or dropped the task")
            withdraw_requests(step, task)
    closed = step.graphs.setdefault(head.graph_version, GraphChange(head.status))
    closed.superseded_at = step.now

    moved = revision.structure.home_app != state.structure.home_app
    state.adopt(revision.structure)
    activate(step, actor[1], cause, trigger, reason)
    for name in state.structure.nodes:
        old = before.get(name)
        if old and name in kept and (old.status != "pending" or old.input is not None):
            _carry(step, structs.replace(old))
        elif old and old.attempts:
            afresh = _afresh(old, name in revision.no_effect, cause)
            if (
                _OF_A_CONVERSATION.isdisjoint(diff.changed.get(name, ()))
                and old.conversation
                and old.conversation.acted
            ):
                afresh.conversation = _continued(old.conversation, name in revision.no_effect)
            _carry(step, afresh)
    for name in step.undecided:
        if (freed := state.tasks.get(name)) and freed.input is None and freed.status == "pending":
            freed.cause = cause
    if moved:
        # The goal's workflow belongs on another queue now, and the sweeper starts it there.
        head.check_at = step.now


def _afresh(old: TaskState, no_effect: bool, cause: str) -> TaskState:
    # A call that may have happened keeps its input, and so its idempotency key.
    doubtful = old.uncertain and not no_effect
    input = old.input if doubtful else None
    return TaskState(task_id=old.task_id, attempts=old.attempts, uncertain=doubtful, input=input, cause=cause)


def _continued(old: Conversation, no_effect: bool) -> Conversation:
    """An agent that has acted goes on from where it was. Starting over, it would propose those effects again."""
    calls = {at: structs.replace(call, doubtful=call.doubtful and not no_effect) for at, call in old.calls.items()}
    return structs.replace(old, calls=calls, halt=None)


def _carry(step: Step, task: TaskState) -> None:
    if task.input is not None:
        step.new_inputs.add(task.task_id)
    step.touch(task)
    if task.status == "pending":
        step.undecided.append(task.task_id)
