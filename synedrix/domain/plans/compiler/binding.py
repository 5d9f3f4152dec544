"""Choosing each task's executor. A plan may tighten what the executor declares, and never loosen it."""

from collections.abc import Collection

from synedrix.domain.errors import Path, did_you_mean
from synedrix.domain.governance.principals import covered
from synedrix.domain.plans.compiler.drafts import Draft, Submission
from synedrix.domain.plans.plan import DEFAULT_TIMEOUT_MS, GROUP, LONGEST_CALL_MS, ExecutorChoice, Group
from synedrix.domain.records import ASK, CORE_APP, RECEIVE, SETTLE, TaskDefinition
from synedrix.domain.registry.catalog import ANY_RECIPE, UNDO_SUB_GOAL, Catalog, Executor, bound_key, named_in
from synedrix.domain.statuses import SIDE_EFFECT_RANK, ApprovalMode
from synedrix.domain.values.forms import Findings

_ANY_EXECUTOR = ExecutorChoice()


def check_scope(tenant_id: str | None, instance: str | None, at: Path, owner: Submission, findings: Findings) -> None:
    if tenant_id not in (None, owner.tenant_id):
        message = f'the tenant comes from the API key, which is for "{owner.tenant_id}". Remove this field.'
        findings.error("tenant_mismatch", (*at, "tenant_id"), message)
    if instance not in (None, owner.business_instance_id):
        message = f'this goal belongs to {_instance(owner.business_instance_id)}, not to "{instance}"'
        findings.error("business_instance_mismatch", (*at, "business_instance_id"), message)


def _instance(name: str | None) -> str:
    return f'the Business Instance "{name}"' if name else "no Business Instance"


def bind(draft: Draft, owner: Submission, catalog: Catalog, findings: Findings, kept: TaskDefinition | None) -> None:
    task, at = draft.task, draft.at
    check_scope(task.tenant_id, task.business_instance_id, at, owner, findings)
    for alternative in (*draft.alternatives, *filter(None, [draft.compensation])):
        bind(alternative, owner, catalog, findings, None)
    if kept and kept.required_capability != task.required_capability:
        kept = None
    if task.required_capability in (SETTLE, UNDO_SUB_GOAL) and not owner.undoing:
        message = f'"{task.required_capability}" is only for the goals that undo others. Give a task a compensation'
        findings.error("unknown_capability", (*at, "required_capability"), message)
    # A group's tasks are checked one by one.
    limited = None if kept or task.required_capability == GROUP else owner.capabilities
    if limited is not None and not covered(task.required_capability, limited):
        message = f'this key may not use "{task.required_capability}"; it is limited to {", ".join(limited)}'
        findings.error("authority_exceeded", (*at, "required_capability"), message)
    if not (executor := _choose(draft, owner, catalog, findings, kept)):
        return
    effect = task.side_effect_class or executor.side_effect_class
    # A form's `approval` says who answers it, and asks for nothing before that.
    is_form = (executor.app, executor.capability) == (CORE_APP, ASK)
    mode = "policy" if is_form else _approval_mode(draft, executor, effect != "none", findings)
    _check_tightening(draft, executor, effect != "none", findings)
    draft.definition = TaskDefinition(
        task_id=task.task_id,
        task_type=task.task_type or executor.type,
        purpose=task.purpose,
        required_capability=task.required_capability,
        executor=executor.ref,
        input_payload=task.input_payload,
        timeout_ms=task.timeout_ms or executor.timeout_ms or DEFAULT_TIMEOUT_MS,
        side_effect_class=effect,
        policy_required=bool(task.policy_required or (executor.agent and executor.agent.policy_required))
        or mode != "none",
        approval_mode=mode,
        idempotency_required=bool(task.idempotency_required) or (effect != "none" and task.retry.max_attempts > 1),
        idempotent=executor.idempotent,
        optional=task.optional,
        when=draft.own_condition,
        approval=task.approval and task.approval.following_up(None),
        follow_up=task.approval and task.approval.follow_up,
        retry=task.retry,
        fallback=task.fallback,
        remediation=task.remediation,
        app=executor.app,
        inline=executor.inline and effect == "none",
        active_tool_set=_active_tools(draft, owner, executor, findings, kept),
        for_each=task.for_each,
        release=catalog.provenance(executor),
        repeat=task.repeat,
        race=task.race,
        group=None if task.tasks is None else Group(tasks=task.tasks, edges=task.edges or [], output=task.output),
        compensation=task.compensation,
    )
    if (task.timeout_ms or 0) > LONGEST_CALL_MS and not (draft.definition.only_waits or executor.type == "workflow"):
        message = f"must be at most {LONGEST_CALL_MS}, unless the task is a timer, a message, a form or a sub-goal"
        findings.error("invalid_timeout", (*at, "timeout_ms"), message)
    if executor.type == "workflow" and limited is not None:
        _check_recipe_authority(draft, limited, catalog, findings)


def _check_recipe_authority(draft: Draft, allowed: Collection[str], catalog: Catalog, findings: Findings) -> None:
    """A recipe lends no authority either."""
    assert draft.definition
    here, reached = (*draft.at, "required_capability"), list(catalog.reach(draft.definition))
    written = [draft.definition.model_dump(), *(t for e in reached if e.recipe for t in e.recipe.plan["tasks"])]
    if ANY_RECIPE in named_in(*written):
        findings.error("authority_exceeded", here, "with a limited key, a sub-goal's recipe must be named in the plan")
    for name in sorted({executor.capability for executor in reached if not covered(executor.capability, allowed)}):
        findings.error("authority_exceeded", here, f'this key may not use "{name}", which this task would')


def _active_tools(
    draft: Draft, owner: Submission, executor: Executor, findings: Findings, kept: TaskDefinition | None
) -> list[str] | None:
    """An agent lends no authority: its submitter's key must cover each tool too."""
    asked, here = draft.task.active_tool_set, (*draft.at, "active_tool_set")
    if not executor.agent:
        if asked is not None:
            findings.error("invalid_document", here, f'"{executor.capability}" is not an agent, and has no tools')
        return None
    ceiling = executor.agent.ceiling
    active = sorted(set(ceiling if asked is None else asked))
    for name in active:
        if name not in ceiling:
            hint = did_you_mean(name, ceiling)
            findings.error("authority_exceeded", here, f'{name} is not in the ceiling of "{executor.id}".{hint}')
        elif kept and name in (kept.active_tool_set or ()):
            continue
        elif owner.capabilities is not None and not covered(ceiling[name].capability, owner.capabilities):
            message = f'this key may not use "{ceiling[name].capability}". Leave {name} out of active_tool_set.'
            findings.error("authority_exceeded", here, message)
    return active


def _choose(
    draft: Draft, owner: Submission, catalog: Catalog, findings: Findings, kept: TaskDefinition | None
) -> Executor | None:
    capability, choice = draft.task.required_capability, draft.task.executor or _ANY_EXECUTOR
    here, there = (*draft.at, "required_capability"), (*draft.at, "executor")
    offers = catalog.by_capability.get(capability)
    if kept and (same := catalog.executors.get(bound_key(kept))):
        # A release that has come into force since then may hide it from new tasks.
        offers = [*(offers or ()), same]
    if not offers:
        hint = did_you_mean(capability, catalog.by_capability) or " Is its app loaded (--app MOD:APP)?"
        findings.error("unknown_capability", here, f'no executor offers "{capability}".{hint}')
    elif not (mine := [e for e in offers if e.tenant_id in (None, owner.tenant_id)]):
        findings.error("tenant_mismatch", here, f'"{capability}" belongs to another tenant')
    elif not (near := [e for e in mine if e.business_instance_id in (None, owner.business_instance_id)]):
        message = f'"{capability}" is not offered to a goal of {_instance(owner.business_instance_id)}'
        findings.error("business_instance_mismatch", here, message)
    elif not (named := [e for e in near if choice.id in (None, e.id) and choice.type in (None, e.type)]):
        if any(e.id == choice.id and e.capability != capability for e in catalog.executors.values()):
            findings.error("authority_exceeded", there, f'the executor "{choice.id}" does not offer "{capability}"')
        else:
            known = ", ".join(sorted({f"{e.type} {e.id}" for e in near}))
            message = f'no such executor offers "{capability}". It comes from: {known}.'
            findings.error("unknown_executor", there, message)
    elif not (exact := [e for e in named if choice.version in (None, e.version)]):
        known = ", ".join(sorted({e.version for e in named}))
        findings.error("unknown_version", (*there, "version"), f'there is no version "{choice.version}", only {known}')
    else:
        return next((e for e in exact if kept and e.key == bound_key(kept)), exact[0])
    return None


def _approval_mode(draft: Draft, executor: Executor, has_effect: bool, findings: Findings) -> ApprovalMode:
    task, here = draft.task, (*draft.at, "approval_mode")
    implied: ApprovalMode | None = None
    if task.approval:
        implied = "hitl" if task.approval.when is None else "conditional"
    if implied and task.approval_mode not in (None, implied):
        findings.error("invalid_document", here, f'this "approval" means {implied}, not {task.approval_mode}')
    elif task.approval_mode == "conditional" and not implied:
        findings.error("invalid_condition", here, "conditional needs approval: {when: ...}")
    mode = implied or task.approval_mode or executor.approval_mode or ("policy" if has_effect else "none")
    if executor.approval_mode and mode != "hitl":
        findings.error("side_effect_uncovered", here, f'"{executor.capability}" always needs a person (hitl)')
    elif has_effect and mode == "none":
        findings.error("side_effect_uncovered", here, "a side effect needs policy, hitl or conditional, not none")
    return mode


def _check_tightening(draft: Draft, executor: Executor, has_effect: bool, findings: Findings) -> None:
    task, at, name = draft.task, draft.at, f'"{executor.capability}"'
    effect = task.side_effect_class or executor.side_effect_class
    if SIDE_EFFECT_RANK[effect] < SIDE_EFFECT_RANK[executor.side_effect_class]:
        message = f"{name} is declared {executor.side_effect_class}; a plan cannot lower that"
        findings.error("side_effect_uncovered", (*at, "side_effect_class"), message)
    if executor.app == CORE_APP and executor.capability in (RECEIVE, ASK, SETTLE) and has_effect:
        findings.error("invalid_document", (*at, "side_effect_class"), f"{name} only waits, and has no side effect")
    if executor.agent and executor.agent.policy_required and task.policy_required is False:
        findings.error("side_effect_uncovered", (*at, "policy_required"), f"{name} is always checked by policy")
    if has_effect and task.policy_required is False:
        findings.error("side_effect_uncovered", (*at, "policy_required"), "a side effect is always checked by policy")
    if task.timeout_ms and executor.timeout_ms and task.timeout_ms > executor.timeout_ms:
        findings.error("invalid_timeout", (*at, "timeout_ms"), f"{name} allows at most {executor.timeout_ms} ms")
    if not executor.idempotent and (task.retry.max_attempts > 1 or task.idempotency_required):
        field = "idempotency_required" if task.idempotency_required else "retry"
        message = f"{name} is not declared idempotent, so a second attempt could repeat its effect. Remove {field}."
        findings.error("idempotency_undeclared", (*at, field), message)
