"""Run the suites on a stack of their own, and print the table."""

import argparse
import asyncio
from pathlib import Path

from temporalio.client import Client as Temporal

from benchmarks import bare_temporal
from benchmarks.chart import draw
from benchmarks.measure import HEADER
from benchmarks.suites import SUITES, Bench, fresh_stack
from synedrix import Client


async def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES), help="the suites to run")
    parser.add_argument("--plans", type=Path, help="a folder of JSON plans; those of 400 tasks or more are run inline")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--chart", type=Path, default=Path("build/speed.svg"), help="default: %(default)s")
    options = parser.parse_args()
    if options.plans and not options.plans.is_dir():
        parser.error(f"{options.plans} is not a folder")
    rows = []
    with fresh_stack() as stack, bare_temporal.worker_process(stack.temporal_address):
        async with Client(stack=stack) as client:
            bench = Bench(stack, client, await Temporal.connect(stack.temporal_address), options.rounds, options.plans)
            print(HEADER)
            for name in options.only:
                async for row in SUITES[name](bench):
                    print(row, flush=True)
                    rows.append(row)
                draw(rows, options.chart)


asyncio.run(main())
