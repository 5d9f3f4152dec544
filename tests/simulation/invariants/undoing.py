"""The oracle for undoing. It reads the first goal's rows and the outside world, and never the plan of the undoing.

A compensation's input names the task and the item that it is for. A *deed* is a goal and one of its tasks, items or
rounds that has a compensation, and that has done what the compensation undoes.
"""

from synedrix.domain.plans.structure import Instance, item_id, task_of_item
from tests.simulation.invariants.base import Invariant
from tests.simulation.plans import EFFECTS, UNDOING

_WRITTEN = ("group", "input_payload", "for_each")


class UndoneOnceInReverseOrder(Invariant):
    def __init__(self, trial):
        super().__init__(trial)
        # Of this goal's deeds: the job that was called to undo each.
        self.undone_by = {}
        if trial.parent:
            self.written = _as_written(trial)
            # Those of the tasks before it that no replan can drop.
            above = trial.parent.stored
            earlier = _reached(task_of_item(trial.runs_for), above.sources)
            self.rests_on = {name for name in earlier if above.tasks[name]["status"] == "succeeded"}

    def after_call(self, made):
        if made.capability not in UNDOING:
            return
        first, name = self.trial.undoes, item_id(made.input["task"], made.input.get("item"))
        assert first and _is_to_be_undone(first), f"{name} is undone, though its goal is not"
        assert (first, name) in _deeds(first, [name]), f"{name} is undone, though it did nothing"
        assert made.input["receipt"] in (name, "of a group"), f"{name} is undone with the result of another"
        assert _oracle(first).undone_by.setdefault(name, made.job) == made.job, f"{name} is undone twice"
        for goal, later in _deeds_after(first, name):
            assert _is_undone(goal, later), f"{name} is undone before {later} of {goal.goal_id}"
            self.trial.seen["undone after", "its own" if goal is first else "another goal's"] += 1
        self._count(first, name)

    def _count(self, first, name):
        row = first.stored.tasks[name]
        what = "group" if row["group"] else "round" if row["repeat"] else "item" if "[" in name else "task"
        late = any(report["status"] == "success" for report in first.stored.late_reports.values())
        self.trial.seen["undone", what] += 1
        self.trial.seen["undone", "in a sub-goal" if first.parent else "in the first goal"] += 1
        if first.parent and _is_dropped(first) and not _undoes_itself(first):
            self.trial.seen["undone", "in a dropped sub-goal"] += 1
        if row["status"] != "succeeded":
            self.trial.seen["undone", "after a late report" if late else "after a doubt"] += 1
        if self.stored.goal["graph_version"] > 1:
            self.trial.seen["undone", "by a retry"] += 1

    def at_the_end(self):
        trial = self.trial
        if trial.undoes:
            self._check_ending()
        elif _is_to_be_undone(trial) and not _was_stopped(trial):
            left = [name for goal, name in _deeds(trial, _names(trial)) if goal is trial and not _is_undone(goal, name)]
            assert not left, f"{left} were never undone"

    def _check_ending(self):
        """Retries bring an undoing to its end, unless policy or a person stops it, or one that it waits for."""
        stopped = any(row["stopped"] or row["status"] == "cancelled" for row in self.stored.tasks.values())
        stuck_below = not all(map(_completed, self.trial.awaited()))
        assert _completed(self.trial) or stopped or stuck_below, "retries do not finish the undoing"


def _oracle(trial):
    return next(each for each in trial.invariants if isinstance(each, UndoneOnceInReverseOrder))


def _as_written(sub_goal):
    row = sub_goal.parent.stored.tasks.get(task_of_item(sub_goal.runs_for))
    return row and [row[field] for field in _WRITTEN]


def _is_dropped(sub_goal):
    """A replan or a fallback has dropped its task, or made it another call."""
    row = sub_goal.parent.stored.tasks.get(sub_goal.runs_for)
    same_input = row and row["input"] in (None, sub_goal.stored.goal["input"])
    return not (same_input and _oracle(sub_goal).written == _as_written(sub_goal))


def _completed(trial):
    return trial.stored.goal["status"].endswith("completed")


def _undoes_itself(trial):
    broken = trial.stored.goal["status"] in ("failed", "blocked", "cancelled")
    return trial.undone_by_hand or (
        broken and trial.family.goals["g1"].stored.graphs[1]["plan"]["compensate"] == "auto"
    )


def _is_undone_whole(sub_goal):
    """By the compensation of its task, in place of those within."""
    tasks = sub_goal.parent.stored.tasks
    return _completed(sub_goal) and not _is_dropped(sub_goal) and tasks[sub_goal.runs_for]["compensation"]


def _is_to_be_undone(trial):
    if _undoes_itself(trial):
        return True
    return trial.parent and not _is_undone_whole(trial) and _is_to_be_undone(trial.parent)


def _was_stopped(trial):
    """Whether the undoing that was to reach this goal has not come to its end."""
    if trial.undoing or _undoes_itself(trial):
        return trial.undoing and not _completed(trial.undoing)
    return _was_stopped(trial.parent)


def _names(trial, tasks=None):
    tasks = [name for name in trial.stored.tasks if "[" not in name] if tasks is None else tasks
    return [name for whole in tasks for name in trial.stored.instances(whole)]


def _deeds(trial, names):
    """Those of these tasks, items or rounds, and those within their sub-goals."""
    for name in names:
        row, goals = trial.stored.tasks[name], trial.family.goals.values()
        for sub_goal in (g for g in goals if (g.parent, g.runs_for) == (trial, name)):
            yield from [(trial, name)] if _is_undone_whole(sub_goal) else _deeds(sub_goal, _names(sub_goal))
        # Of a call with no effect, the rows are all that can say whether it was made.
        done = row["required_capability"] not in EFFECTS and row["status"] == "succeeded"
        if row["compensation"] and not row["group"] and (done or trial.outside.acted(trial.goal_id, name)):
            yield trial, name


def _deeds_after(trial, name):
    """All that depended on it: later rounds, what follows it by any path, and what follows the task of its goal."""
    stored, (whole, index) = trial.stored, Instance.of(name)
    tasks = [each for each in stored.tasks if "[" not in each]
    loops = name in stored.tasks and index is not None and stored.tasks[whole]["repeat"]
    rounds = [n for n in stored.instances(whole) if Instance.of(n).item > index] if loops else []
    later = _reached(whole, lambda source: [each for each in tasks if source in stored.sources(each)])
    yield from _deeds(trial, rounds + _names(trial, later))
    for sub_goal in trial.family.goals.values():
        if sub_goal.parent is trial and _is_dropped(sub_goal) and whole in _oracle(sub_goal).rests_on:
            yield from _deeds(sub_goal, _names(sub_goal))
    if trial.parent and not _undoes_itself(trial):
        yield from _deeds_after(trial.parent, trial.runs_for)


def _reached(start, neighbours):
    reached = [start]
    for name in reached:
        reached += [each for each in neighbours(name) if each not in reached]
    return reached[1:]


def _is_undone(trial, name):
    """Its compensation has had its effect, or has answered that there was nothing to do."""
    job = _oracle(trial).undone_by.get(name)
    return trial.outside.happened(job) or job in trial.outside.skipped
