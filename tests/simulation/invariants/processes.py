"""What holds of races, messages, rounds, reminders and timeouts."""

from datetime import timedelta

from synedrix.domain.plans.plan import DEFAULT_TIMEOUT_MS
from synedrix.domain.plans.structure import item_id, task_of_item
from synedrix.domain.statuses import TASK_ENDINGS
from tests.simulation.invariants.base import Invariant
from tests.simulation.plans import DEPUTY_AFTER_MS
from tests.simulation.stored import time_of

MS = timedelta(milliseconds=1)


class OneWinner(Invariant):
    def __init__(self, trial):
        super().__init__(trial)
        # As of the step before: when each timer in the race was due, and when each wait would time out.
        self.timers, self.limits = {}, {}

    def after_step(self, step):
        rivals = {name: row for name, row in self.stored.tasks.items() if row["race"]}
        if not (step.changed and rivals):
            return
        whole = {name: row for name, row in rivals.items() if row["item_index"] is None}
        winners = [name for name, row in whole.items() if row["status"] == "succeeded"]
        losers = [name for name, row in rivals.items() if row["reason_code"] == "race_lost"]
        assert len(winners) <= 1, f"{winners} have all won"
        assert winners or not losers, f"{losers} lost to nobody"
        assert not winners or all(row["status"] in TASK_ENDINGS for row in rivals.values()), "a rival goes on"
        assert set(losers).isdisjoint([*self.stored.receivers, *step.taken_messages.values()]), "a loser has a message"
        self._check_timers(step, whole, winners)
        if any(event["event_type"] == "task.succeeded" and event["entity_id"] in winners for event in step.events):
            self.trial.seen["winner", whole[winners[0]]["required_capability"]] += 1

    def _check_timers(self, step, whole, winners):
        """A timer that is due beats what comes after it, whether or not anything had noticed. A pause holds it back."""
        due = [name for name, due_at in self.timers.items() if due_at <= step.now]
        if due and not step.versions:
            won_at = min(self.timers.values())
            late = [name for name, limit in self.limits.items() if limit > won_at and whole[name]["status"] == "failed"]
            assert not late, f"{late} timed out after {due} had won"
        self.limits = {
            name: time_of(row["wait"]["deadline"])
            for name, row in whole.items()
            if (row["wait"] or {}).get("times_out")
        }
        if due and winners and not step.versions:
            assert whole[winners[0]]["required_capability"] not in ("core.receive", "core.ask") or (
                whole[winners[0]]["for_each"] or whole[winners[0]]["repeat"]
            ), f"{winners} beat {due}, which was due"
        self.timers = {
            name: time_of(wait["deadline"])
            for name, row in whole.items()
            if (wait := row["wait"]) and row["executor"]["id"] == "core.wait" and row["execution_id"]
            if wait["kind"] == "timer" and not (wait.get("times_out") or row["approval"] or self.stored.goal["paused"])
        }


class AMessageWakesOneTask(Invariant):
    def after_step(self, step):
        stored, goals = self.stored, self.trial.family.goals.values()
        for reference, name in step.taken_messages.items():
            [message] = [each for each in self.trial.outside.messages if each.reference == reference]
            row = stored.tasks[name]
            assert sum(reference in trial.stored.taken for trial in goals) == 1, "a message was taken twice"
            assert row["status"] == "succeeded", f"{name} took a message, and is {row['status']}"
            assert stored.result(name)["message_id"] == message.message_id, f"{name} took two messages"
            assert row["input"]["name"] == message.name, f"{name} took another's message"
            assert "schema" not in row["input"] or "amount" in message.payload, "the message breaks the schema"

    def at_the_end(self):
        for name, row in self.stored.tasks.items():
            if row["status"] == "succeeded" and self.stored.instances(task_of_item(name)).count(name):
                if row["required_capability"] == "core.receive":
                    assert name in self.stored.taken.values(), f"{name} woke with no message"
                if row["required_capability"] == "core.ask":
                    assert "amount" in self.stored.result(name)["answer"], "the answer breaks the schema"


class EachRoundIsACallOfItsOwn(Invariant):
    """So is each item. Approvals are counted by key, so a call with its own key has its own approval too."""

    def __init__(self, trial):
        super().__init__(trial)
        self.jobs = {}

    def after_call(self, made):
        assert self.jobs.setdefault(made.key, made.job) == made.job, f"{made.job} has the key of another call"

    def after_step(self, step):
        for intent in step.intents:
            execution = self.stored.executions[intent["execution_id"]]
            [decision] = [event for event in step.events if event["event_id"] == intent["decision_event_id"]]
            assert decision["entity_id"] == item_id(execution["task_id"], execution["item_index"]), "another's decision"
        for event in step.events:
            if event["event_type"] == "task.round_started" and (number := event["payload"]["round"]):
                self._check_round(step, event["entity_id"], number)

    def _check_round(self, step, name, number):
        repeat, before = self.stored.tasks[name]["repeat"], self.stored.tasks[item_id(name, number - 1)]
        assert before["status"] == "succeeded", f"round {number} follows one that is {before['status']}"
        assert number < repeat["max_times"], f"round {number} is past max_times"
        assert number <= repeat["until"]["value"], f"round {number} began though until was true"
        assert step.now >= time_of(before["completed_at"]) + repeat["every_ms"] * MS, f"round {number} is early"
        self.trial.seen["note", "another round"] += 1

    def at_the_end(self):
        for name, row in self.stored.tasks.items():
            if row["repeat"] and row["item_index"] is None and row["status"] == "succeeded":
                rounds = self.stored.instances(name)
                assert len(rounds) == row["repeat"]["until"]["value"] + 1, f"{name} ended after {rounds}"
                assert self.stored.result(name) == self.stored.result(item_id(name, len(rounds) - 1))


class WaitsKeepTheirTimes(Invariant):
    """A reminder and a deputy come neither early nor late, and a written timeout bounds a wait."""

    def __init__(self, trial):
        super().__init__(trial)
        self.reminded = {}

    def after_step(self, step):
        stored = self.stored
        for event in step.events:
            if event["event_type"] == "approval.reminded":
                assert step.now >= self._next_reminder(stored.approvals[event["entity_id"]]), "a reminder is early"
                self.reminded[event["entity_id"]] = step.now
                self.trial.seen["note", "reminded"] += 1
            elif event["event_type"] == "approval.escalated":
                assert step.now >= self._deputies_at(stored.approvals[event["entity_id"]]), "a deputy is early"
                self.trial.seen["note", "deputies"] += 1
        for request in stored.approvals.values():
            if request["status"] == "pending" and request["follow_ups"]:
                times = [self._next_reminder(request), not request["deputies"] and self._deputies_at(request)]
                assert all(stored.due_at and stored.due_at <= time for time in times if time), "a follow-up is missed"
        for name, row in stored.tasks.items():
            bounded = row["wait"] and row["wait"]["kind"] in ("message", "timer", "form", "sub_goal", "callback")
            if bounded and row["execution_id"] and row["timeout_ms"] != DEFAULT_TIMEOUT_MS:
                limit = time_of(stored.executions[row["execution_id"]]["started_at"]) + row["timeout_ms"] * MS
                assert (end := time_of(row["wait"].get("deadline"))) and end <= limit, f"{name} outwaits its timeout"

    def _next_reminder(self, request):
        if every := next(filter(None, (each and each.get("remind_every_ms") for each in request["follow_ups"])), None):
            due_at = asked_at = time_of(request["created_at"])
            while due_at <= self.reminded.get(request["approval_id"], asked_at):
                due_at += every * MS
            return due_at
        return None

    def _deputies_at(self, request):
        has_any = any(each and each.get("escalate") for each in request["follow_ups"])
        return has_any and time_of(request["created_at"]) + DEPUTY_AFTER_MS * MS
