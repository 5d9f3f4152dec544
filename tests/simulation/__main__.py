"""The long run, for `make simulate`."""

import argparse
import time

from tests.simulation.runner import simulate

parser = argparse.ArgumentParser(prog="make simulate", description="Play random goals against the pure core.")
parser.add_argument("--seed", type=int, default=1000, help="that of the first goal; the suite has those below 1000")
parser.add_argument("--goals", type=int, default=20_000)
parser.add_argument("--counts", action="store_true", help="say how often each move and transition was reached")
asked = parser.parse_args()

seen = simulate(range(asked.seed, asked.seed + asked.goals))
for what in sorted(seen, key=str) if asked.counts else ():
    print(f"{seen[what]:>9,}", *what)
print(f"{asked.goals:,} goals and {seen['step', 'any']:,} steps passed, in {time.process_time():.1f} s of CPU time")
