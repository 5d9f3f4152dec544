"""What must hold when it is all over."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator

from chaos.bank import Bank
from chaos.cases import Case, Record
from synedrix import Client
from synedrix.domain.audit.chain import verify
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.domain.values import decode


async def violations(client: Client, cases: list[Case], bank: Bank, seen: Counter[str]) -> AsyncIterator[str]:
    """For all the goals of one tenant, with their groups and their undoings."""
    unmet, taken = {case.goal_id: case for case in cases}, Counter[str]()
    async for record in _records(client):
        goal, found = record["goal"], list(_of_any_goal(record, seen))
        if case := unmet.pop(goal["goal_id"], None):
            found += [*_wrong_end(record, case.status), *case.violations(record, bank, seen)]
        elif goal["compensates"]:
            found += _wrong_end(record, "completed")
        elif not goal["parent"]:
            found.append("nobody submitted it")
        for violation in found:
            yield f"goal {goal['goal_id']}: {violation}"
        woken = (event for event in record["events"] if event["event_type"] == "task.message_received")
        taken.update(event["payload"]["message_id"] for event in woken)
    if unmet:
        yield f"{len(unmet)} of the {len(cases)} goals that were submitted are not stored"
    sent = {message_id for case in cases for message_id in case.sent}
    kept = Counter(message.message_id for message in await client.messages())
    for name in sorted({*sent, *taken, *kept}):
        if taken[name] + kept[name] != (name in sent):
            yield f"the message {name} was taken {taken[name]} times, and is still kept {kept[name]} times"


async def _records(client: Client) -> AsyncIterator[Record]:
    cursor = None
    while True:
        page = await client.goals(cursor=cursor, limit=1000)
        for goal in page.items:
            yield decode(await client.export_audit(goal.goal_id))
        if not (cursor := page.next_cursor):
            return


def _wrong_end(record: Record, status: str) -> Iterator[str]:
    if record["head"]["status"] != status:
        reasons = {task["task_id"]: task["reason_message"] or task["status"] for task in record["tasks"]}
        yield f"it is {record['head']['status']}, not {status}: {reasons}"


def _of_any_goal(record: Record, seen: Counter[str]) -> Iterator[str]:
    if record["head"]["status"] not in GRAPH_ENDINGS:
        yield "it has not ended"
    outcomes = Counter(outcome["execution_context"]["execution_id"] for outcome in record["outcomes"])
    for run in record["executions"]:
        if not run["completed_at"] or outcomes[run["execution_id"]] != 1:
            yield f"execution {run['execution_id']} is {run['status']}, with {outcomes[run['execution_id']]} outcomes"
    for problem in verify(record).problems:
        yield f"audit: {problem.message}"
    seen["attempts lost"] += sum(error["code"] == "lease_lost" for o in record["outcomes"] for error in o["errors"])
    seen["late reports"] += len(record["late_reports"])
