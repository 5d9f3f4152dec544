"""A form with every kind of field, and short ways to read a page."""

import html
import re

from tests.plans.support import task

CLAIM = {
    "type": "object",
    "properties": {
        "payee": {"type": "string", "title": "Payee", "minLength": 2},
        "amount": {"type": "number", "minimum": 1, "description": "Before tax."},
        "urgent": {"type": "boolean"},
        "currency": {"enum": ["EUR", "USD"], "default": "EUR"},
        "note": {"type": "string", "maxLength": 2000},
        "lines": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["payee", "amount", "urgent"],
}


def asking(schema, **fields):
    input = {"question": "What is <b>claimed</b>?", "schema": schema, "context": {"order": 7}}
    return task("ask", "core.ask", input_payload=input, **fields)


async def post(http, address, **data):
    return await http.post(address, data={"csrf": http.csrf, **data})


def words(answer):
    """What a person reads on the page."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", answer.text)).split())


def link(answer, text):
    """Where the link with this text leads."""
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}<', answer.text)[1])
