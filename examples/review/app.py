"""Three reviewers vote on a change. Set MODEL, such as anthropic:claude-sonnet-4-5, to use a real model."""

import os
from typing import Literal

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from synedrix import App
from synedrix.agents import Consensus, Role
from synedrix.testing import ScriptedModel

app = App("review")


class Change(BaseModel):
    sql: str


class Ruling(BaseModel):
    decision: Literal["allow", "deny"]
    reason: str


def stand_in(messages: list[BaseMessage]) -> Ruling:
    """Says what a model might, so that the example needs no API key."""
    instructions, change = messages[0].text, messages[1].text.upper()
    if "DROP" in change and "speed" not in instructions:
        return Ruling(decision="deny", reason="It destroys data.")
    return Ruling(decision="allow", reason="I see no harm.")


app.agent(
    "changes.review",
    agent_id="rev-agt-001",
    model=os.environ.get("MODEL") or ScriptedModel(stand_in),
    instructions="Decide whether this change may be made to the production database.",
    input=Change,
    output=Ruling,
    decision_scope="approve",
    pattern=Consensus(
        [Role("data", "Look for lost data."), Role("undo", "Ask if it can be undone."), Role("load", "Look at speed.")],
        quorum=2,
        on="decision",
    ),
)
