"""The model that plans from a purpose. It is given no tool, so all that it can do is answer."""

import asyncio
import json
from urllib.parse import urlsplit

from synedrix.domain.errors import Unreachable, refused
from synedrix.domain.plans.planning.dynamic import Planner
from synedrix.processes import log_fault
from synedrix.settings import Settings

# Four tries must fit within the two minutes that a client waits.
_ANSWER_SECONDS = 28


class PlannerDown(Unreachable):
    """Its message may be shown to a client, unlike that of a plain `Unreachable`."""


def planner_of(settings: Settings) -> Planner | None:
    if not settings.planner_model:
        return None
    from synedrix.agents.models import Model, address_of, is_out_of_quota, shun_langsmith, with_retries
    from synedrix.agents.replies import fault_of

    shun_langsmith()
    try:
        model = Model(settings.planner_model, json.loads(settings.planner_options or "{}"))
    except (ValueError, TypeError, ImportError) as error:
        raise refused("invalid_setting", str(error), "SYNEDRIX_PLANNER_MODEL and _OPTIONS") from None

    async def ask(messages: list[tuple[str, str]]) -> str:
        try:
            made = await model.get()
            is_local = urlsplit(address_of(made) or "").hostname in settings.local_hosts
            if settings.deployment_mode == "air-gapped" and not is_local:
                raise PlannerDown("this server is air-gapped, and its planning model is not in SYNEDRIX_LOCAL_HOSTS")
            async with asyncio.timeout(_ANSWER_SECONDS):
                reply = await with_retries(lambda: made.ainvoke(messages), settings.model_retry_seconds)
        except PlannerDown:
            raise
        except Exception as error:
            log_fault("the planning model", error)
            if is_out_of_quota(error):
                # Not `PlannerDown`, which a client tries again.
                raise refused("planning_failed", "the planning model's account has no quota left", "purpose") from None
            # Only the type, as the text may quote the operator's key or address.
            raise PlannerDown(f"the planning model gave no answer ({type(error).__name__})") from None
        if fault := fault_of(reply):
            raise refused("planning_failed", fault.message, "purpose")
        return str(reply.text)

    return Planner(settings.planner_model, ask)
