"""OpenTelemetry spans over OTLP. With no address set, the library is never loaded.

A goal's trace id and root span id follow from its own ids, so no process has to hand a context to another.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from synedrix.domain.errors import Refused

_next_ids: ContextVar[tuple[int, int | None]] = ContextVar("next_ids")
_providers: list[Any] = []
_ABOUT_THE_BODY = ("content-type", "content-encoding")


class Lineage(NamedTuple):
    tenant_id: str
    goal_id: str
    correlation_id: str

    @property
    def trace_id(self) -> int:
        """Our own correlation ids are trace ids as they stand. Another orchestrator's are unique only in a tenant."""
        if re.fullmatch("[0-9a-f]{32}", self.correlation_id):
            return int(self.correlation_id, 16)
        return int(hashlib.sha256(f"{self.tenant_id}/{self.correlation_id}".encode()).hexdigest()[:32], 16)

    @property
    def root_id(self) -> int:
        return int(hashlib.sha256(self.goal_id.encode()).hexdigest()[:16], 16)


@cache
def tracer_for(url: str, headers: tuple[tuple[str, str], ...] = ()) -> Any:
    """With `headers`, the receiver is not the operator's collector, and gets none of the collector's credentials."""
    if not (find_spec("opentelemetry") and find_spec("opentelemetry.exporter")):
        raise Refused("traces need an extra: pip install 'synedrix[traces]'")
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON

    class Ids(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return _next_ids.get()[0]

        def generate_span_id(self) -> int:
            return _next_ids.get()[1] or super().generate_span_id()

    provider = TracerProvider(ALWAYS_ON, Resource({"service.name": "synedrix"}), id_generator=Ids())
    exporter = OTLPSpanExporter(url, timeout=5, session=_session_with_only(dict(headers)) if headers else None)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=500))
    _providers.append(provider)
    return provider.get_tracer("synedrix")


def _session_with_only(own: dict[str, str]) -> Any:
    """The exporter adds the headers and the client certificate of `OTEL_EXPORTER_OTLP_*` to whatever it is given."""
    import requests

    class Session(requests.Session):
        def request(self, *args: Any, **options: Any) -> requests.Response:
            self.cert = None
            form = {name: value for name, value in options["headers"].items() if name.lower() in _ABOUT_THE_BODY}
            options["headers"] = form | own
            return super().request(*args, **options)

    return Session()


def flush() -> None:
    for provider in _providers:
        provider.force_flush(2000)


def begin(
    tracer: Any,
    name: str,
    lineage: Lineage,
    parent: Any,
    attributes: Mapping[str, Any],
    own_id: int | None = None,
    **more: Any,
) -> Any:
    """`parent` is a span, or `None` for one at the top of the goal's trace."""
    from opentelemetry import context, trace

    _next_ids.set((lineage.trace_id, own_id))
    within = trace.set_span_in_context(parent) if parent else context.Context()
    return tracer.start_span(name, within, attributes=attributes, **more)


def _named(lineage: Lineage, attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {f"synedrix.{name}": value for name, value in {**lineage._asdict(), **attributes}.items()}


def submitted(url: str, lineage: Lineage, began_ns: int, **attributes: Any) -> None:
    named = _named(lineage, attributes)
    begin(tracer_for(url), "submit", lineage, None, named, lineage.root_id, start_time=began_ns).end()


def open_under_root(url: str, name: str, lineage: Lineage, attributes: Mapping[str, Any], **more: Any) -> Any:
    from opentelemetry import trace

    root = trace.SpanContext(lineage.trace_id, lineage.root_id, True, trace.TraceFlags(trace.TraceFlags.SAMPLED))
    return begin(tracer_for(url), name, lineage, trace.NonRecordingSpan(root), _named(lineage, attributes), **more)


@contextmanager
def current(span: Any) -> Iterator[None]:
    """So that the spans of users' own code fall under it."""
    from opentelemetry import trace

    with trace.use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        yield


def mark(span: Any, status: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("synedrix.status", status)
    if status in ("failure", "timeout", "lost"):
        span.set_status(StatusCode.ERROR)
