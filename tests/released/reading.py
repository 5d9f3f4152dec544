"""Everything that a client can read. As a program, it does that with whichever release is on its path."""

import asyncio
import json
import os

import synedrix
from synedrix import Client, Refused


def plain(answer):
    if isinstance(answer, list):
        return list(map(plain, answer))
    return answer.model_dump(mode="json") if hasattr(answer, "model_dump") else answer


async def read_goal(client, goal_id):
    goal = await client.goal(goal_id)
    # Its figures move with the clock, so it is only parsed.
    await client.forecast(goal_id)
    answers = {
        "view": goal,
        "plan": await client.plan(goal_id),
        "events": [event async for event in client.events(goal_id)],
        "outcomes": await client.outcomes(goal_id),
        "why": [await client.why(goal_id, task.task_id) for task in goal.tasks],
        "requests": [await client.approval(request.approval_id) for request in goal.approvals],
        "audit": await client.verify_audit(goal_id),
    }
    return {name: plain(answer) for name, answer in answers.items()}


async def read_everything(client):
    page = await client.goals()
    await client.executors()
    return {
        "list": plain(page),
        "goals": [await read_goal(client, summary.goal_id) for summary in page.items],
        "inbox": plain(await client.approvals()),
        "policies": plain(await client.policies()),
        "schedules": plain(await client.schedules()),
    }


async def main():
    """Prints what each key reads, or why it is refused."""
    answers = []
    for key in os.environ["KEYS"].split():
        async with Client(api_key=key) as client:
            try:
                answers.append(await read_everything(client))
            except Refused as refusal:
                answers.append(type(refusal).__name__)
    print(json.dumps({"source": synedrix.__file__, "answers": answers}))


if __name__ == "__main__":
    asyncio.run(main())
