"""One simulated goal: its world, its rows, the outside, and the workers that have a call in hand."""

import random

from synedrix.domain.errors import Refused
from tests.rules.world import World
from tests.simulation import plans
from tests.simulation.invariants import INVARIANTS
from tests.simulation.outside import Outside
from tests.simulation.stored import SALT, Stored


class Trial:
    def __init__(self, seed, seen):
        self.seed, self.rng, self.seen, self.log = seed, random.Random(seed), seen, []
        self.stored, self.outside = Stored(), Outside()
        self.invariants = [invariant(self) for invariant in INVARIANTS]
        self.workers, self.slices, self.authors = [], [], {"alice"}
        # Once this is set, nothing more goes wrong.
        self.calm = False

    def submit(self):
        plan, self.rules = plans.random_plan(self.rng, used := []), plans.random_rules(self.rng)
        self.note("submit", plan, self.rules)
        policies = map(plans.policy_of, self.rules)
        try:
            self.world = World(plan, policies, plans.catalog(), salt=SALT, watch=self._after_step)
        except Refused as refusal:
            # Features are combined blindly, and the compiler refuses a few of the results.
            self.note("plan refused", refusal)
            self.submit()
        else:
            self.seen.update(("feature", feature.__name__) for feature in used)

    @property
    def state(self):
        return self.world.state

    def note(self, what, *details):
        self.seen["note", what] += 1
        self.log.append((what, *details))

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
        self._check("after_call", made)
        return report

    def reload(self):
        """Go on from the rows, as another process does, or this one after a rollback."""
        self.world.state = self.stored.load(to_keep=True)

    def _after_step(self, step):
        self.stored.write(step)
        self.seen["step", "any"] += 1
        if step.events:
            self.log.append(("   ", *(f"{event['event_type']}({event['entity_id']})" for event in step.events)))
        self.seen.update(("version", version.graph["replan_trigger"]) for version in step.versions)
        self._check("after_step", step)

    def _check(self, when, what):
        for invariant in self.invariants:
            try:
                getattr(invariant, when)(what)
            except AssertionError as error:
                raise AssertionError(f"{type(invariant).__name__}: {error}") from error
