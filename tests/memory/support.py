from tests.plans.support import ref, task


def calling(capability, **input):
    return {"tasks": [task("a", capability, input_payload=input)], "output": ref("a.result")}


async def remember(client, content, tier="semantic", **more):
    return (await client.run(calling("core.memory.propose", content=content, tier=tier, **more))).output["record_id"]


async def recall(client, query="", **more):
    goal = await client.run(calling("core.memory.recall", query=query, **more))
    return [record["content"] for record in goal.output]


async def erase(tenant, record_id, client=None):
    goal = await (client or tenant.alice).run(calling("core.memory.erase", record_id=record_id))
    await tenant.bob.approve(goal.approvals[0].approval_id)
    return await tenant.alice.wait(goal.goal_id)
