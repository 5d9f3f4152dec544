"""The rows that one goal's steps wrote, and the state that they give back.

The rows come from `store/steps.py` and return through `store/rows.py`. Only what lies between is imitated: which row
replaces which. A column counts only if the statements name it, so a field that the SQL forgets is lost here too.
"""

import re
from collections import defaultdict
from datetime import datetime

from synedrix.domain.records import Goal, TaskDefinition
from synedrix.domain.scheduling.state import GoalState, Head
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.domain.values import decode, to_text
from synedrix.store import payloads, queries, rows, steps


def _named_in(file, statement):
    return frozenset(re.findall(r"\w+", re.sub(r"--.*", "", queries.load(file)[statement])))


_HEAD_WRITTEN, _HEAD_READ = _named_in("steps", "head"), _named_in("state", "head")
_TASK_WRITTEN, _TASK_READ = _named_in("steps", "tasks"), _named_in("state", "changed_tasks")
_EXECUTION_WRITTEN = _named_in("steps", "executions")
_NULLS = dict.fromkeys([*_TASK_READ, *TaskDefinition.model_fields])


def _only(columns, row):
    return {name: row[name] for name in row.keys() & columns}


def time_of(text):
    return text and datetime.fromisoformat(text)


class Stored:
    def __init__(self):
        self.goal, self.graphs, self.edges, self.due = None, {}, defaultdict(list), {}
        self.executions, self.approvals, self.outcomes = {}, {}, {}
        self.intents, self.effect_results, self.late_reports = {}, {}, {}
        # By task, in the order in which they began to wait; and the task that took each message.
        self.receivers, self.taken = {}, {}
        # By version and name, and the newest of each name in the version in force.
        self._tasks, self.tasks = defaultdict(dict), {}
        self._payloads, self._read = {}, {}
        self._shape = self._salt = None

    def write(self, step):
        if not step.changed:
            return
        parts = steps.take_parts(step, (), False, None if self.goal else steps.NewGoal(None, None))
        for name, text, inner in zip(*parts.pop()[1], strict=True) if parts[-1][0] == "payloads" else ():
            # The values of a simulated goal are all small.
            self._payloads["\x01" + name] = text, inner.split()
        parts = [part for part in parts if hasattr(self, f"_put_{part[0]}")]
        for name, values in self._through_json(to_text(parts)):
            getattr(self, f"_put_{name}")(*values)
        versions = self._versions()
        self.tasks = {name: row for number in versions for name, row in self._tasks[number].items()}

    def _through_json(self, text):
        return decode(payloads.spliced(text, self._payloads))

    def _put_goal(self, row):
        self.goal = row

    def _put_head(self, row, _):
        self.goal |= _only(_HEAD_WRITTEN, row)

    def _put_graphs(self, new):
        self.graphs |= {row["graph_version"]: row for row in new}

    def _put_edges(self, new):
        for row in new:
            self.edges[row["graph_version"]].append(row)

    def _put_new_tasks(self, _, new):
        for row in new:
            _insert(self._tasks[row["graph_version"]], row["task_id"], _NULLS | {"status": "pending"} | row)

    def _put_tasks(self, version, revision, _, changed):
        for name, row in changed.items():
            before = self._tasks[version][name]
            row["input"] = self._through_json(row["input"]) if row["input"] else before["input"]
            row["conversation"] = row["conversation"] and self._through_json(row["conversation"])
            self._tasks[version][name] = before | _only(_TASK_WRITTEN, row) | {"revision": revision}

    def _put_executions(self, new):
        self.executions |= {row["execution_id"]: _only(_EXECUTION_WRITTEN, row) for row in new}

    def _put_approvals(self, new):
        self.approvals |= {row["approval_id"]: row for row in new}

    def _put_outcomes(self, new):
        for row in new:
            _insert(self.outcomes, row["outcome_id"], row)

    def _put_intents(self, new):
        for row in new:
            _insert(self.intents, (row["execution_id"], row.get("hop", 0)), row)

    def _put_effect_results(self, new):
        for row in new:
            key = row["execution_id"], row.get("hop", 0)
            assert key in self.intents, f"{key} has no intent"
            _insert(self.effect_results, key, row)

    def _put_late_reports(self, new):
        for row in new:
            _insert(self.late_reports, (row["execution_id"], row["lease_id"]), row)

    def _put_receivers(self, new):
        self.receivers |= {row["task_id"]: row for row in new}

    def _put_no_longer_receiving(self, names):
        for name in names:
            self.receivers.pop(name, None)

    def _put_taken_messages(self, _, takers):
        for reference, name in takers.items():
            _insert(self.taken, reference, name)

    def _put_salt(self, text):
        self._salt = decode(text)

    def _put_due(self, new):
        self.due |= {(row["kind"], row["subject"]): time_of(row.get("due_at")) for row in new}

    def _put_no_longer_due(self, subjects):
        for subject in subjects:
            self.due.pop(("goal", subject), None)
            self.due.pop(("lease", subject), None)

    @property
    def due_at(self):
        return self.due.get(("goal", self.goal["goal_id"]))

    @property
    def ended(self):
        return self.goal["status"] in GRAPH_ENDINGS

    def result(self, name):
        return (outcome_id := self.tasks[name]["outcome_id"]) and self.outcomes[outcome_id]["result"]

    def instances(self, whole):
        """A task's items or rounds, or else the task itself."""
        if not (self.tasks[whole]["for_each"] or self.tasks[whole]["repeat"]):
            return [whole]
        return [name for name in self.tasks if name.startswith(f"{whole}[")]

    def _versions(self):
        """The last whole version, and the repairs after it."""
        return range(max(n for n, row in self.graphs.items() if row["repaired"] is None), len(self.graphs) + 1)

    def sources(self, name):
        number = max(n for n in self._versions() if name in (self.graphs[n]["repaired"] or [name]))
        return {edge["source_task_id"] for edge in self.edges[number] if edge["target_task_id"] == name}

    def _version(self, number):
        graph, tasks = self.graphs[number], sorted(self._tasks[number].values(), key=lambda row: row["position"])
        own = [t for t in tasks if t["item_index"] is None and t["task_id"] in (graph["repaired"] or [t["task_id"]])]
        return graph | {"tasks": own, "links": self.edges[number]}

    def load(self, *, to_keep=False):
        """Unless it is to be kept and changed, the state shares with the last one what no step has written since."""
        head = rows.convert(_only(_HEAD_READ, self.goal), Head)
        first, *repairs = self._versions()
        if to_keep or not self._shape or self._shape[0] != head.graph_version:
            state = GoalState(Goal.model_validate(self.goal), head, rows.structure(self._version(first)), self._salt)
            for number in repairs:
                state.repair(rows.repair(self._version(number)))
            self._shape = None if to_keep else (head.graph_version, state.goal, state.structure)
        else:
            state = GoalState(self._shape[1], head, self._shape[2], self._salt)
        for number in (first, *repairs):
            state.remember(rows.former_tasks(self.graphs[number]))
        touched = [row for row in self.tasks.values() if row["revision"]]
        for row in sorted(touched, key=lambda row: (row["item_index"] is None, row["position"])):
            state.file(self._task(row, to_keep))
        if repairs:
            state.with_a_row = {row["task_id"] for row in touched if row["graph_version"] == head.graph_version}
        return state

    def _task(self, row, to_keep):
        execution, approval = self.executions.get(row["execution_id"]), self.approvals.get(row["approval_id"])
        sources, task = self._read.get(row["task_id"], (None, None))
        if to_keep or sources != (row, execution, approval):
            result = self.result(row["task_id"])
            task = rows.task(_only(_TASK_READ, row) | {"execution": execution, "approval": approval, "result": result})
            self._read[row["task_id"]] = (None if to_keep else (row, execution, approval)), task
        return task


def _insert(table, key, row):
    assert key not in table, f"a second row for {key}"
    table[key] = row
