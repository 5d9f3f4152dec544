"""What people do about undoing: they bring it on at the worst moment, ask for it, and retry it."""

from synedrix.domain.errors import Conflict
from synedrix.domain.governance.principals import Principal
from synedrix.domain.plans.structure import task_of_item
from synedrix.domain.scheduling import undoing
from tests.simulation.moves import chores, operators

_ALICE = Principal("alice", "acme", frozenset(["submitter"]))
# Once all is calm. A block and a rejection stand through every one.
_MOST_RETRIES = 2


def cancel_in_flight(trial):
    rows = trial.stored.tasks.values()
    if trial.stored.ended or not any(row["compensation"] and (row["uncertain"] or row["sub_goal_id"]) for row in rows):
        return False
    operators.cancel(trial)
    # Its worker is slow: the undoing begins first, and may even give up on it and ask a person.
    for seconds in trial.rng.choice([[], [0], [0, 400], [0, 400]]) if trial.undoing else ():
        trial.note("pass time", seconds)
        trial.undoing.world.pass_time(seconds)
        chores.do_chore(trial.undoing)
    return True


def drop_sub_goal(trial):
    """One that has something to undo, which a replan by chance would seldom hit."""
    if trial.parent or trial.undoes:
        return False
    acted = {goal_id for (goal_id, *_), effects in trial.outside.effects.items() if effects}
    names = [task_of_item(g.runs_for) for g in trial.family.goals.values() if g.parent is trial and g.goal_id in acted]
    name = trial.pick([n for n in names if n in trial.stored.tasks and trial.stored.tasks[n]["status"] != "succeeded"])
    return name and operators.replan(trial, name)


def undo_by_hand(trial):
    trial.note("undo by hand")
    trial.undone_by_hand = True
    try:
        trial.perhaps_twice(trial.world.do, undoing.begin_by_hand, _ALICE)
    except Conflict as conflict:
        assert "nothing to undo" in str(conflict)
    return True


def _can_be_retried(trial):
    return trial.undoes and trial.stored.goal["status"] in ("failed", "blocked") and trial.retries < _MOST_RETRIES


def retry(trial):
    if not _can_be_retried(trial):
        return False
    # It fails again for as long as the undoing of a sub-goal does.
    if trial.calm and any(map(_can_be_retried, trial.awaited())):
        return False
    trial.retries += trial.calm
    return operators.replan(trial)
