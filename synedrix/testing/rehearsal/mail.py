"""Messages in memory, and which task takes which."""

from datetime import timedelta
from functools import partial

from synedrix.domain.errors import Refused, TooLarge
from synedrix.domain.scheduling.receiving import deliver
from synedrix.domain.scheduling.step import Step
from synedrix.domain.sent_messages import Message, NewMessage
from synedrix.domain.values import encode
from synedrix.domain.values.documents import storage_problems
from synedrix.domain.values.forms import read_form
from synedrix.settings import Settings
from synedrix.sources import to_json
from synedrix.testing.rehearsal.goals import Goals
from synedrix.testing.script import Send


class Mail:
    def __init__(self, goals: Goals, settings: Settings) -> None:
        self._goals, self._settings = goals, settings
        self._ids: set[str] = set()
        self.untaken: dict[str, Message] = {}

    def send(self, send: Send) -> Message | None:
        """`None` if it is a repeat."""
        settings, now = self._settings, self._goals.now
        given = to_json({name: value for name, value in vars(send).items() if value is not None}, settings)
        new, most = read_form(NewMessage, given), min(settings.max_message_bytes, settings.max_value_bytes)
        if len(encode(new.payload)) > most:
            raise TooLarge.at("payload", most)
        if problems := storage_problems(new.payload, ("payload",), most, settings.max_value_depth - 1):
            raise Refused(problems)
        if (message_id := new.message_id or f"m_{len(self._ids) + 1:024x}") in self._ids:
            return None
        self._ids.add(message_id)
        message = Message(
            message_id=message_id,
            business_instance_id=None,
            name=new.name,
            key=None if new.key is None else str(new.key),
            payload=new.payload,
            sender="sender",
            created_at=now,
            expires_at=now + timedelta(milliseconds=new.ttl_ms),
        )
        self.untaken[message.reference] = message
        self._offer(message)
        return message

    def match(self, address: str) -> None:
        """A task has begun to wait, perhaps for a message that came early."""
        for message in list(self.untaken.values()):
            if message.address == address and message.expires_at > self._goals.now:
                self._offer(message)

    def _offer(self, message: Message) -> None:
        for goal_id, task_id in list(self._goals.receivers):
            wait = self._goals.by_id[goal_id].state.tasks[task_id].call.wait
            if wait and wait.key == message.address and self._goals.change(goal_id, partial(_takes, task_id, message)):
                del self.untaken[message.reference]
                return


def _takes(task_id: str, message: Message, step: Step) -> bool:
    deliver(step, task_id, message)
    return bool(step.taken_messages)
