"""What must hold when it is all over."""

from collections import Counter
from collections.abc import AsyncIterator

from chaos.bank import Bank
from chaos.goals import Case
from synedrix import Client
from synedrix.domain.values import decode


async def violations(client: Client, cases: list[Case], bank: Bank, seen: Counter[str]) -> AsyncIterator[str]:
    """For all the goals of one tenant."""
    stored, cursor = set(), None
    while True:
        page = await client.goals(cursor=cursor, limit=1000)
        stored |= {goal.goal_id for goal in page.items}
        if not (cursor := page.next_cursor):
            break
    if stored != {case.goal_id for case in cases}:
        yield f"{len(cases)} goals were submitted, and {len(stored)} are stored"
    for case in cases:
        if case.goal_id in stored:
            async for violation in _of_goal(client, case, bank, seen):
                yield f"goal {case.goal_id}: {violation}"


async def _of_goal(client: Client, case: Case, bank: Bank, seen: Counter[str]) -> AsyncIterator[str]:
    record = decode(await client.export_audit(case.goal_id))
    if record["head"]["status"] != case.status:
        reasons = {task["task_id"]: task["reason_message"] or task["status"] for task in record["tasks"]}
        yield f"it is {record['head']['status']}, not {case.status}: {reasons}"
    charges = {task_id: amounts for (goal_id, task_id), amounts in bank.charges.items() if goal_id == case.goal_id}
    if charges != case.charges:
        yield f"the bank has {charges}, not {case.charges}"
    if any(goal_id == case.goal_id for goal_id, _ in bank.unapproved):
        yield "a payment was made before it was approved"
    outcomes = Counter(outcome["execution_context"]["execution_id"] for outcome in record["outcomes"])
    for run in record["executions"]:
        if not run["completed_at"] or outcomes[run["execution_id"]] != 1:
            yield f"execution {run['execution_id']} is {run['status']}, with {outcomes[run['execution_id']]} outcomes"
    for problem in (await client.verify_audit(case.goal_id)).problems:
        yield f"audit: {problem.message}"
    seen["charges"] += sum(map(len, charges.values()))
    seen["attempts lost"] += sum(error["code"] == "lease_lost" for o in record["outcomes"] for error in o["errors"])
    seen["late reports"] += len(record["late_reports"])
