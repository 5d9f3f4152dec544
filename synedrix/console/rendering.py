"""Templates, and how values are shown in them. Numbers are written here, since JavaScript would round them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from synedrix.domain.text import TASK_SIGNS, safe
from synedrix.domain.values import Json, encode
from synedrix.drawing.notes import message_of, notes_on, span
from synedrix.drawing.picture import in_words
from synedrix.drawing.svg import LINES

_SIGNS = TASK_SIGNS | {
    **dict.fromkeys(("completed", "approved", "success", "allow", "available"), "✓"),
    **dict.fromkeys(("rejected", "failure", "timed_out", "timeout"), "✗"),
    **dict.fromkeys(("suspended", "require_approval", "proposed", "waiting"), "?"),
    **dict.fromkeys(("partially_completed", "partial"), "◐"),
    **dict.fromkeys(("block", "expired", "unavailable"), "⊘"),
    "active": "●",
    "withdrawn": "■",
}


def _visible(value: object) -> object:
    """Everything that a template prints passes here, so no hidden or reordering character reaches a reviewer."""
    if value is None:
        return ""
    return re.sub(r"[^\n\t]+", lambda run: safe(run[0]), value) if type(value) is str else value


def as_json(value: Json, most: int | None = None) -> str:
    text = msgspec.json.format(encode(value), indent=2).decode()
    return text if most is None or len(text) <= most else f"{text[:most]}\n… and {len(text) - most:,} more characters"


def _moment(time: datetime) -> Markup:
    shown = f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return Markup('<time datetime="{}">{}</time>').format(time.isoformat(), shown)


def address(*parts: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return "/console/" + "/".join(quote(part, safe="") for part in parts) + (f"?{given}" if given else "")


_templates = Environment(
    loader=PackageLoader("synedrix.console"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"json": as_json, "moment": _moment, "span": span, "in_words": in_words}
_templates.filters |= {"ms": lambda count: timedelta(milliseconds=count), "message": message_of, "notes": notes_on}
_templates.globals |= {"address": address, "signs": _SIGNS, "lines": LINES, "now": lambda: datetime.now(UTC)}


def page(request: Request, name: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    visit = getattr(request.state, "visit", None)
    return HTMLResponse(_templates.get_template(f"{name}.html").render(visit=visit, **values), status_code)


def see(*parts: str, **query: object) -> RedirectResponse:
    return RedirectResponse(address(*parts, **query), 303)
