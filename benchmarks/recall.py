"""Recall among 100,000 records, as the unprivileged login: its time, and Postgres's plan."""

import asyncio
import itertools
import random
import statistics
import time

import asyncpg

from benchmarks.bench import fresh_stack
from synedrix.domain.memory import partition, partitions_for
from synedrix.local.services import settings_for
from synedrix.settings import Settings
from synedrix.store import memories, queries
from synedrix.store.database import Database

RECORDS, WORDS = 100_000, [f"word{rank}x" for rank in range(1, 20_001)]
QUERIES = {"three rare words": WORDS[5000:5003], "a mix": WORDS[0:5000:1000], "the five commonest": WORDS[:5]}
_ADD = """
INSERT INTO runtime.memories (tenant_id, record_id, tier, shelf, content, goal_id, task_id, correlation_id,
    causation_id, created_at)
SELECT 'bench', n, 'semantic', $1, content, '', '', '', '', now() - n * interval '1 second'
FROM unnest($2::text[]) WITH ORDINALITY AS t (content, n)
"""


async def fill(owner_dsn: str) -> None:
    """Twenty words a record, by Zipf's law. Each is filed by the Curator's own statement."""
    chance, weights = random.Random(1), list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    texts = [" ".join(chance.choices(WORDS, cum_weights=weights, k=20)) for _ in range(RECORDS)]
    owner = await asyncpg.connect(owner_dsn)
    await owner.execute(_ADD, partition(None, "semantic", None), texts)
    await owner.executemany(queries.load("memories")["file"], [("bench", str(n + 1)) for n in range(RECORDS)])
    await owner.execute("VACUUM ANALYZE")
    await owner.close()


async def main() -> None:
    partitions = partitions_for(None, ["episodic", "semantic", "procedural"], None)
    with fresh_stack() as stack:
        await fill(stack.postgres_admin_dsn)
        async with Database.open(settings_for(stack, Settings())) as db, db.tenant("bench") as tx:
            for name, words in QUERIES.items():
                took = []
                for _ in range(25):
                    began = time.perf_counter()
                    found = await memories.recall(tx, partitions, " ".join(words), 5)
                    took.append(time.perf_counter() - began)
                print(f"{name}: {len(found)} records in {statistics.median(took) * 1000:.1f} ms")
            explain = f"EXPLAIN (ANALYZE, COSTS OFF) {queries.load('memories')['recall']}"
            for (line,) in await tx.connection.fetch(explain, "bench", partitions, " ".join(QUERIES["a mix"]), 5):
                print(line)


asyncio.run(main())
