"""Scripted models, so that the example needs no key. For real ones, write `model: openai:gpt-5` in the manifests."""

import json

from pydantic import BaseModel

from synedrix.testing import ScriptedModel, ToolCall


class Text(BaseModel):
    text: str


def tidy(text: str) -> Text:
    """Remove spare white space."""
    return Text(text=" ".join(text.split()))


def _given(messages):
    """The task's input, which opens the first message after the instructions."""
    return json.JSONDecoder().raw_decode(messages[1].text)[0]


def _write(messages):
    text = _given(messages)["text"]
    revised = "Improve it" in messages[1].text
    return {"text": f"{text}, please." if revised else f"{text}!"}


def _criticise(messages):
    is_polite = "please" in messages[1].text
    return {"score": 1 if is_polite else 0.4, "notes": "" if is_polite else "Be polite."}


def _judge(messages):
    return {"risky": "password" in _given(messages)["text"]}


def _summarise(messages):
    opinions = _given(messages)
    return {"text": f"{sum(opinion['risky'] for opinion in opinions.values())} of {len(opinions)} see a risk"}


def _manage(messages):
    if messages[-1].type != "tool":
        return ToolCall("delegate_to_panel", task="Is this risky?")
    return {"text": "Hold it" if json.loads(messages[-1].text)["risky"] else "Send it"}


writer, critic, judge, editor, manager = map(ScriptedModel, (_write, _criticise, _judge, _summarise, _manage))
