"""Messages: they come early, late or malformed, and any goal of the family may take them."""

from synedrix.domain.scheduling.receiving import deliver
from tests.simulation.plans import amount


def send(trial):
    """Once all is calm, only what a task waits for."""
    stored, messages = trial.stored, trial.outside.messages
    rows = [
        row for name, row in stored.tasks.items() if name in stored.receivers or (not trial.calm and _will_receive(row))
    ]
    if not (row := trial.pick(rows)):
        return False
    name, payload = (row["input"] or row["input_payload"])["name"], {} if trial.mishap(0.3) else amount(trial.rng)
    messages.append(message := trial.world.message(f"m{len(messages)}", payload, name))
    trial.note("send", name, message.message_id, payload)
    stored.due["match_messages", message.address] = None
    return True


def _will_receive(row):
    return row["status"] == "pending" and "name" in row["input_payload"]


def match(trial, address):
    while pair := next(trial.family.pairs(address), None):
        message, receiver, name = pair
        trial.note("deliver", message.message_id, receiver.goal_id, name)
        receiver.world.do(deliver, name, message)
        assert next(trial.family.pairs(address), None) != pair, f"{name} neither takes the message nor refuses it"
    return True


def deliver_stale(trial):
    """The pair was found a moment ago, and the task may have lost its race since, or been replanned."""
    names = [name for name, row in trial.stored.tasks.items() if row["required_capability"] == "core.receive"]
    if not (names and (message := trial.pick(trial.family.untaken()))):
        return False
    trial.note("deliver stale", message.message_id, name := trial.pick(names))
    trial.world.do(deliver, name, message)
    return True
