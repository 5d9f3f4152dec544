"""Whether a model's reply is whole. Providers report one that is not as a success, each in its own words."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from synedrix.domain.errors import escape_text
from synedrix.sdk.answers import TaskError

# Where a reason may be: OpenAI and most others, Anthropic, Bedrock, Ollama, and LangChain's own summary.
_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "normalized_finish_reason")
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window", "context_exceeded")
_REFUSED = (
    *("refusal", "content_filter", "guardrail_intervened", "error_toxic"),
    *("safety", "recitation", "blocklist", "prohibited_content", "spii", "image_safety", "image_prohibited_content"),
)
_BROKEN = ("error", "failed", "incomplete", "malformed_", "schema_enforcement_failed")
# Reasons match by their start, since joining a stream's chunks doubles one that was sent twice.
_FAULTS = (
    (_CUT_OFF, "REPLY_CUT_OFF", "was cut off by a token limit", "Raise the model's limit, or ask for less"),
    (_REFUSED, "REPLY_REFUSED", "was refused or filtered", "Change what it is asked, or the model"),
    (_BROKEN, "REPLY_INCOMPLETE", "was not finished", "Another attempt may succeed"),
)


def fault_of(reply: BaseMessage, generation_info: Mapping[str, Any] | None = None) -> TaskError | None:
    """An unknown reason is no fault: compatible servers have many words for an ordinary end."""
    reasons = [reason.lower() for reason in _reasons(reply, generation_info or {}) if isinstance(reason, str)]
    for starts, code, what, cure in _FAULTS:
        if said := next((reason for reason in reasons if reason.startswith(starts)), None):
            message = f"the model's reply {what} ({escape_text(said, 60)}), so none of it was used. {cure}"
            return TaskError(code, message, retryable=starts is _BROKEN)
    return None


def _reasons(reply: BaseMessage, generation_info: Mapping[str, Any]) -> Iterator[object]:
    told = {**generation_info, **reply.response_metadata}
    # OpenAI's Responses API gives its reason here, and Gemini that for a blocked prompt.
    for key, inner in (("incomplete_details", "reason"), ("prompt_feedback", "block_reason")):
        if isinstance(details := told.get(key), Mapping):
            yield details.get(inner)
    yield from map(told.get, _KEYS)
    # OpenAI ends a refusal with an ordinary `stop`.
    blocks = (block.get("type") for block in reply.content if isinstance(block, dict))
    if reply.additional_kwargs.get("refusal") or "refusal" in blocks:
        yield "refusal"
