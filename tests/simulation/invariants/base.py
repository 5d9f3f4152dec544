class Invariant:
    """One is made for each goal, so it can remember."""

    def __init__(self, trial):
        self.trial, self.stored = trial, trial.stored

    def after_step(self, step):
        """Its rows have been stored."""

    def after_call(self, made):
        """The outside world has answered it."""

    def at_the_end(self):
        """Every goal of the family has ended."""
