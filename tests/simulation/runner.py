"""Plays goals, each from its own seed, and counts what they reached."""

from collections import Counter
from contextlib import contextmanager
from itertools import accumulate
from unittest.mock import patch

from synedrix.domain.scheduling.calls import Call
from synedrix.domain.scheduling.waits import Wait
from tests.simulation.moves import BENIGN, MOVES, operators
from tests.simulation.trial import Trial

_MOST_BENIGN_MOVES = 500


def simulate(seeds):
    seen = Counter()
    with _counting(Call, "move", "status", seen), _counting(Wait, "then", "kind", seen):
        for seed in seeds:
            trial = Trial(seed, seen)
            try:
                _play(trial)
            except Exception as error:
                error.add_note("\n".join(" ".join(map(str, line)) for line in trial.log))
                error.add_note(f'Seed {seed} failed. Play it again with: make simulate ARGS="--seed {seed} --goals 1"')
                raise
    return seen


def _play(trial):
    trial.submit()
    world, rng = trial.world, trial.rng
    # Each goal has its own bias, such as slow reviewers or flaky workers, which an even mix would seldom give for long.
    moves, weights = list(MOVES), list(accumulate(weight * rng.choice([0.2, 1, 1, 3]) for weight in MOVES.values()))
    for _ in range(rng.choice([8, 16, 30, 45])):
        if world.ended and not trial.workers and not (rng.random() < 0.5 and operators.replan(trial)):
            break
        while not trial.attempt(rng.choices(moves, cum_weights=weights)[0]):
            pass
    trial.calm = True
    trial.log.append(("from here on, nothing goes wrong",))
    for _ in range(_MOST_BENIGN_MOVES):
        if (world.ended and not trial.workers) or not any(map(trial.attempt, BENIGN)):
            break
    assert world.ended, "the goal does not end"
    trial.seen["ending", trial.state.head.status] += 1


@contextmanager
def _counting(owner, method, field, seen):
    """Count each use of a transition table, by the row and the column."""
    real = getattr(owner, method)

    def counted(self, event):
        seen[owner.__name__, getattr(self, field), event] += 1
        return real(self, event)

    with patch.object(owner, method, counted):
        yield
