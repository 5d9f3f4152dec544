"""Webhook deliveries that ran out of tries, and the request to send them again."""

from datetime import datetime

from pydantic import BaseModel

from synedrix.domain.values.forms import Form, Name


class FailedDelivery(BaseModel):
    event_id: str
    event_type: str
    goal_id: str
    attempts: int
    failed_at: datetime
    # Of the last try: a status, or the kind of error.
    failure: str


class Resend(Form):
    """With no `event_id`, all that have failed."""

    event_id: Name | None = None


class Resent(BaseModel):
    resent: int
