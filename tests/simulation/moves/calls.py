"""What a task's worker and an agent's have in common."""

from synedrix.domain.governance.policy import Match
from synedrix.domain.plans.structure import item_id
from synedrix.domain.scheduling import attempts

_ENDINGS = {"success": 36, "partial": 2, "failure": 22, "timeout": 6, "escalated": 10, "blocked": 2, "skipped": 1}


def ending(trial, **more):
    weights = _ENDINGS | more
    return "success" if trial.calm else trial.rng.choices(list(weights), weights.values())[0]


def hook(trial):
    """What a policy hook says, if anything, and that as the gate takes it."""
    if not trial.mishap(0.08):
        return None, []
    word = trial.rng.choice(["allow", "require_approval", "require_approval", "block"])
    trial.note("hook", word)
    return word, [Match("app", "hooks", 0, "hook", word, "a hook said so")]


def report_late(trial, lease, report):
    """On the terms of `unreported` in `state.sql`."""
    stored, name = trial.stored, lease.execution_id
    row = stored.executions[name]
    is_late = row["lease_id"] != lease.lease_id and (row["outcome_id"] or "hop" in report.context)
    if is_late and report.status not in ("lost", "waiting") and (name, lease.lease_id) not in stored.late_reports:
        trial.note("late tool report" if "hop" in report.context else "late report", name)
        effect_open = row["effect_intended"] and (name, 0) not in stored.effect_results
        trial.world.do(
            attempts.keep_late_report, lease, item_id(row["task_id"], row["item_index"]), effect_open, report
        )
