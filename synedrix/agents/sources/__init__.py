"""Tools that live in another process, and the addresses that an air-gapped agent may reach."""

from urllib.parse import urlsplit

from synedrix.sdk.answers import TaskError
from synedrix.sdk.context import Context


def is_air_gapped(ctx: Context) -> bool:
    if not (host := ctx._host):
        return False
    invocation = host.work.invocation
    return "air-gapped" in (host.settings.deployment_mode, invocation and invocation.deployment_mode)


def may_reach(ctx: Context, url: str) -> bool:
    if not (ctx._host and is_air_gapped(ctx)):
        return True
    return urlsplit(url).hostname in {host.lower() for host in ctx._host.settings.local_hosts}


def check_reach(ctx: Context, what: str, url: str | None) -> None:
    if url is not None and not may_reach(ctx, url):
        host = urlsplit(url).hostname
        foreign = f'is at "{host}", which is not in SYNEDRIX_LOCAL_HOSTS'
        where = foreign if host else "has no address that can be checked"
        raise TaskError("AIR_GAP_VIOLATION", f"this work is air-gapped, and {what} {where}")


def left_out(what: str, *details: str | None) -> str:
    """Stands in an answer's text for a part that is not text."""
    return f"[left out: {', '.join(filter(None, (what, *details)))}]"


def unreachable(what: str, error: BaseException) -> TaskError:
    """For a failure before anything was asked. Only its type is told, as its text may hold an address with a key."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return TaskError("unreachable", f"{what} cannot be reached ({type(error).__name__})", retryable=True)
