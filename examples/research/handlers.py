"""A search tool for a SearXNG server at SEARXNG_URL, and a scripted model, so that the example needs no key."""

import json
import os

import httpx

from synedrix import TaskError
from synedrix.testing import ScriptedModel, ToolCall


async def search(query: str) -> list[dict[str, str]]:
    """Search the web. Gives the first five results."""
    try:
        async with httpx.AsyncClient(base_url=os.environ["SEARXNG_URL"], timeout=20) as http:
            answer = (await http.get("/search", params={"q": query, "format": "json"})).raise_for_status()
    except httpx.HTTPError as error:
        raise TaskError("search_failed", type(error).__name__, retryable=True) from None
    return [{name: hit.get(name, "") for name in ("title", "url", "content")} for hit in answer.json()["results"][:5]]


def _research(messages):
    """Searches until it finds something."""
    last = messages[-1]
    if last.type != "tool" or last.status == "error" or not (hits := json.loads(last.text)):
        return ToolCall("searxng.search", query=json.loads(messages[1].text)["question"])
    return {"answer": hits[0]["content"], "sources": [hit["url"] for hit in hits]}


model = ScriptedModel(_research)
