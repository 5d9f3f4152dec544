"""Logging what went wrong without leaking what it was about."""

import logging
import traceback

from synedrix.domain.errors import SynedrixError

_log = logging.getLogger("synedrix")


def log_fault(what: str, error: BaseException) -> None:
    """The place and the type. The text of an unexpected error may quote a tenant's values."""
    if isinstance(error, SynedrixError):
        _log.warning("%s: %s", what, error)
    else:
        _log.error("%s: %s\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
