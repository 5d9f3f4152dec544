"""What really happened in other systems, whatever Synedrix was told."""

from collections import defaultdict
from typing import NamedTuple

from synedrix.domain.plans.structure import task_of_item
from synedrix.domain.scheduling.work import Report, error
from tests.simulation.plans import EFFECTS, NOT_IDEMPOTENT


class Made(NamedTuple):
    """A call that a worker makes, because the gate let it."""

    goal_id: str
    state_id: str
    # Its place in an agent's script. A task's own call has none.
    position: str | None
    capability: str
    input: dict
    key: str
    execution_id: str
    hop: int = 0
    # What a hook said of it at the gate.
    hook: str | None = None
    # It goes on from a wait, and so does not begin its effect anew.
    resumed: bool = False

    @property
    def job(self):
        """What its user wants done once, through every retry, fallback, edit and replan."""
        return self.goal_id, self.state_id, self.position


def result_of(state_id, input):
    """A compensation hands the receipt back."""
    return {"amount": input["amount"], "receipt": state_id}


class Outside:
    def __init__(self):
        self.effects = defaultdict(set)
        self.latest = {}
        self.screened, self.skipped = set(), set()
        self.messages = []
        self._serial = 0

    def happened(self, job):
        return bool(self.effects.get(job))

    def acted(self, goal_id, state_id):
        """Whether a task did, by its own call or by its agent's."""
        return any(effects for job, effects in self.effects.items() if job[:2] == (goal_id, state_id))

    def start_over(self, goal_id, task_id):
        """Someone has asked for an agent's work to be done anew."""
        for job in [job for job in self.effects if (job[0], task_of_item(job[1])) == (goal_id, task_id) and job[2]]:
            del self.effects[job]

    def answer(self, made, status, rng):
        """Have the effect or not, and give a report that may be vague but is never false."""
        self.latest[made.key] = made
        acted = made.resumed and self.happened(made.job)
        vague = status in ("timeout", "lost", "waiting") or (status == "failure" and rng.random() < 0.5)
        succeeds = status in ("success", "partial")
        if made.capability in EFFECTS and not acted and (succeeds or (vague and rng.random() < 0.5)):
            self._act(made)
        if succeeds:
            self.screened |= {made.input["amount"]} if made.capability == "screen" else set()
            return Report(status=status, result=result_of(made.state_id, made.input))
        self.skipped |= {made.job} if status == "skipped" else set()
        errors = [] if status == "waiting" else [error("boom", f"it ended as {status}", rng.random() < 0.8)]
        reason = "timeout" if status == "timeout" else "executor_error"
        return Report(status=status, errors=errors, reason=reason, no_effect=not (acted or vague))

    def _act(self, made):
        # An idempotent system knows a key that it has seen. Any other acts each time.
        self._serial += 1
        self.effects[made.job].add((made.capability, self._serial if made.capability in NOT_IDEMPOTENT else made.key))
