"""Stopping a stack's processes in order, whether or not its supervisor is still there to do it."""

import signal

from synedrix.local import postgres
from synedrix.local.claims import all_claims
from synedrix.local.files import Layout
from synedrix.local.processes import end
from synedrix.local.state import State

EXIT_SECONDS = 5
"""How long a Synedrix process may take to exit, beyond draining."""

_SERVER_SECONDS = 10
_SERVERS = ("postgres", "temporal", "redis")


def stop_services(layout: Layout, state: State) -> None:
    # These go first, because a draining worker still has outcomes to record.
    clients = [process for name, process in state.processes.items() if name not in _SERVERS]
    clients += [claim.worker for claim in all_claims(layout) if claim.worker]
    end(clients, state.drain_seconds + EXIT_SECONDS)
    # SIGINT, because on SIGTERM Postgres waits for every connection to close.
    end([process for name, process in state.processes.items() if name in _SERVERS], _SERVER_SECONDS, signal.SIGINT)
    postgres.end_orphans(layout)


def stop_stack(layout: Layout, state: State) -> None:
    """Have the supervisor stop everything, and finish the job if it is dead or stuck."""
    end([state.supervisor], state.drain_seconds + 2 * EXIT_SECONDS + _SERVER_SECONDS)
    stop_services(layout, State.read(layout) or state)
