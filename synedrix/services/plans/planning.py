"""Making a goal's plan, with a model if it names only a purpose."""

import asyncio
from dataclasses import replace

from synedrix.domain.errors import Problem, Refused, refused
from synedrix.domain.plans.compiler import Submission
from synedrix.domain.plans.planning import Intent, Planned, dynamic, needs_a_model, plan_goal
from synedrix.domain.plans.planning.dynamic import Planner
from synedrix.domain.plans.planning.intents import blamed_on
from synedrix.domain.records import Planning
from synedrix.domain.scheduling.state import Rules
from synedrix.domain.values import Json, digest, encode
from synedrix.domain.values.forms import read_form

_TASKS_WORTH_A_THREAD = 200
_BYTES_WORTH_A_THREAD = 32_000
_MOST_REPAIRS = 3


async def make_plan(request: Json, submission: Submission, rules: Rules, planner: Planner | None = None) -> Planned:
    if needs_a_model(request):
        intent = read_form(Intent, request)
        if not planner:
            cause = "no model is set to plan it (SYNEDRIX_PLANNER_MODEL)"
            raise refused("invalid_document", f"this names no tasks, recipe or capability, and {cause}", "purpose")
        return await _ask(planner, intent, submission.within(intent.business_instance_id), rules)
    tasks = request.get("tasks") if isinstance(request, dict) else ()
    small = isinstance(tasks, list) and len(tasks) <= _TASKS_WORTH_A_THREAD
    # Rules that demand a step are judged for every task.
    if small and len(encode(request)) <= _BYTES_WORTH_A_THREAD and not rules.policies.demands_steps:
        return plan_goal(request, submission, rules)
    # A large plan takes seconds, and must not hold up other requests.
    return await asyncio.to_thread(plan_goal, request, submission, rules)


async def _ask(planner: Planner, intent: Intent, submission: Submission, rules: Rules) -> Planned:
    messages, repairs = dynamic.briefing(intent, submission, rules), list[Json]()
    while True:
        reply = await planner.ask(messages)
        try:
            planned, changes = await asyncio.to_thread(dynamic.read_reply, reply, intent, submission, rules)
        except Refused as refusal:
            if len(repairs) >= _MOST_REPAIRS:
                message = f"the model gave no valid plan in {len(repairs) + 1} tries"
                problems = [Problem("planning_failed", message, "purpose"), *blamed_on("purpose", refusal.errors)]
                raise Refused(problems) from None
            repairs.append(sorted({problem.code for problem in refusal.errors}))
            messages += [("assistant", reply or "(nothing)"), dynamic.objection(refusal)]
            continue
        asked = {"model": planner.name, "prompt_digest": digest(messages[:2])}
        evidence = {**asked, "repairs": repairs, "adaptations": changes}
        compiled = replace(planned.compiled, warnings=blamed_on("purpose", planned.compiled.warnings))
        return replace(planned, compiled=compiled, planning=Planning(mode="dynamic", evidence=evidence))
