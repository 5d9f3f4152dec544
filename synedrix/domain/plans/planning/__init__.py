"""From what was asked for to a validated plan. Whatever makes the plan, the one compiler checks it."""

from itertools import islice

from synedrix.domain.errors import Refused
from synedrix.domain.governance.demands import missing_steps
from synedrix.domain.plans.compiler import Submission
from synedrix.domain.plans.planning.composing import compose
from synedrix.domain.plans.planning.intents import Intent, Planned, check, is_intent
from synedrix.domain.plans.planning.recipes import from_recipe
from synedrix.domain.scheduling.state import Rules
from synedrix.domain.values import Json
from synedrix.domain.values.effort import counting
from synedrix.domain.values.forms import read_form

__all__ = ["Intent", "Planned", "needs_a_model", "plan_goal"]


def needs_a_model(request: Json) -> bool:
    return is_intent(request) and not (request.get("recipe") or request.get("capability"))


@counting()
def plan_goal(request: Json, submission: Submission, rules: Rules) -> Planned:
    """For a plan, a recipe or a wanted capability. A plan that its author wrote out is never changed."""
    if not is_intent(request):
        planned = check(request, submission, rules)
        lacking = missing_steps(planned.goal(submission), planned.compiled, rules.policies, frozenset())
        if problems := list(islice(lacking, 100)):
            raise Refused(problems, planned.compiled.warnings)
        return planned
    intent = read_form(Intent, request)
    if not (intent.recipe or intent.capability):
        raise Refused("this names no tasks, recipe or capability. Only a server's model can plan from a purpose")
    return (from_recipe if intent.recipe else compose)(intent, submission.within(intent.business_instance_id), rules)
