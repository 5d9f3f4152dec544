"""Run mixed goals for three tenants on two workers under seeded faults, and check that nothing is lost or doubled."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from chaos.run import run

parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
parser.add_argument("--seeds", type=int, nargs="+", default=[1], metavar="N")
parser.add_argument("--goals", type=int, default=500, metavar="N")
parser.add_argument("--each-fault", type=int, default=2, metavar="N", help="how often each fault strikes")
options = parser.parse_args()
if not 0 < 40 * options.each_fault <= options.goals:
    parser.error("there must be at least 40 goals for each round of faults")

failed = False
for seed in options.seeds:
    home, began = Path(tempfile.mkdtemp(prefix="synedrix-chaos-")), time.monotonic()
    result = asyncio.run(run(seed, options.goals, options.each_fault, home, partial(print, flush=True)))
    counts = ", ".join(f"{count} {what}" for what, count in sorted(result.seen.items()))
    seconds = time.monotonic() - began
    print(f"Seed {seed}: {options.goals} goals and {len(result.faults)} faults in {seconds:.0f} s; {counts}.")
    if result.violations:
        failed = True
        print(
            *result.violations[:30], f"FAILED with {len(result.violations)} violations. Data and logs: {home}", sep="\n"
        )
    else:
        print("Nothing was lost or doubled.", flush=True)
        shutil.rmtree(home)
sys.exit(failed)
