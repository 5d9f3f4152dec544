"""One simulated goal: its world, its rows, and the workers that have a call in hand. And all the goals of one seed."""

import random

from synedrix.domain.errors import Refused
from tests.rules.world import World
from tests.simulation import plans
from tests.simulation.invariants import INVARIANTS
from tests.simulation.outside import Outside
from tests.simulation.stored import Stored


class Family:
    """The goal that was submitted, its sub-goals, and the goals that undo them."""

    def __init__(self, seed, seen):
        self.seed, self.rng, self.seen, self.log = seed, random.Random(seed), seen, []
        self.outside, self.goals = Outside(), {}
        # By the idempotency key of the call that it runs for.
        self.sub_goals = {}
        # While this is set, nothing goes wrong.
        self.calm = False

    def submit(self, style):
        plan, self.rules = plans.random_plan(self.rng, used := [], style), plans.random_rules(self.rng)
        self.log.append(("submit", plan, self.rules))
        try:
            World(plan, map(plans.policy_of, self.rules), plans.catalog(), salt="salt", watch=self._after_step)
        except Refused as refusal:
            # Features are combined blindly, and the compiler refuses a few of the results.
            self.log.append(("plan refused", refusal))
            self.seen["note", "plan refused"] += 1
            return self.submit(style)
        self.seen.update(("feature", name) for name in used)
        return self.goals["g1"]

    def busy(self):
        return [trial for trial in self.goals.values() if trial.workers or not trial.stored.ended or trial.chores()]

    def is_due(self, *chore):
        return any(chore in trial.stored.due for trial in self.goals.values())

    def untaken(self):
        taken = {reference for trial in self.goals.values() for reference in trial.stored.taken}
        return [message for message in self.outside.messages if message.reference not in taken]

    def pairs(self, address):
        """Each message with a goal and a task that could take it, as `next_pair` in `messages.sql` finds them."""
        for message in self.untaken():
            for trial in self.goals.values() if message.address == address else ():
                for name, row in trial.stored.receivers.items():
                    if row["address"] == address and message.reference not in row["passed_over"]:
                        yield message, trial, name

    def _after_step(self, world, step):
        if (goal_id := step.state.goal.goal_id) not in self.goals:
            self.goals[goal_id] = Trial(self, world)
        self.goals[goal_id].after_step(step)


class Trial:
    def __init__(self, family, world):
        self.family, self.world, self.stored, goal = family, world, Stored(), world.state.goal
        self.rng, self.seen, self.log, self.outside = family.rng, family.seen, family.log, family.outside
        self.goal_id, self.undoes = goal.goal_id, family.goals.get(goal.compensates)
        self.parent, self.runs_for = (
            (family.goals[goal.parent.goal_id], goal.parent.task_id) if goal.parent else (None, None)
        )
        self.authors = set(above.authors if (above := self.parent or self.undoes) else ["alice"])
        self.invariants = [invariant(self) for invariant in INVARIANTS]
        self.workers, self.slices = [], []
        # The goals and tasks that are told when it ends.
        self.callers = {(self.parent, self.runs_for): None} if self.parent else {}
        self.undone_by_hand, self.retries = False, 0

    @property
    def state(self):
        return self.world.state

    @property
    def calm(self):
        return self.family.calm

    @property
    def undoing(self):
        return self.family.goals.get(self.stored.goal["compensation_goal_id"])

    def awaited(self):
        return [trial for trial in self.family.goals.values() if any(above is self for above, _ in trial.callers)]

    def chores(self):
        return [key for key in self.stored.due if key[0] not in ("goal", "lease")]

    def note(self, what, *details):
        self.seen["note", what] += 1
        self.log.append((self.goal_id, what, *details))

    def attempt(self, move):
        """Whether the move found something to do."""
        if made := bool(move(self)):
            self.seen["move", move.__name__] += 1
        return made

    def mishap(self, chance):
        return not self.calm and self.rng.random() < chance

    def pick(self, choices):
        return self.rng.choice(choices) if choices else None

    def perhaps_twice(self, act, *arguments):
        """As when an answer is lost on its way. Returns the answers."""
        answers = [act(*arguments)]
        if self.mishap(0.08):
            self.note("repeat")
            answers.append(act(*arguments))
        return answers

    def make(self, made, status):
        """Make a call in the outside world, and return its report."""
        report = self.outside.answer(made, status, self.rng)
        self.note("make", made, status, f"no_effect={report.no_effect}", f"happened={self.outside.happened(made.job)}")
        self.check("after_call", made)
        return report

    def reload(self):
        """Go on from the rows, as another process does, or this one after a rollback."""
        self.world.state = self.stored.load(to_keep=True)

    def after_step(self, step):
        self.stored.write(step)
        self.seen["step", "any"] += 1
        if step.events:
            self.log.append(("   ", *(f"{event['event_type']}({event['entity_id']})" for event in step.events)))
        self.seen.update(("version", version.graph["replan_trigger"]) for version in step.versions)
        self.check("after_step", step)

    def check(self, when, *what):
        for invariant in self.invariants:
            try:
                getattr(invariant, when)(*what)
            except AssertionError as error:
                raise AssertionError(f"{type(invariant).__name__}: in {self.goal_id}, {error}") from error
