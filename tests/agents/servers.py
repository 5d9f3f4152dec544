"""Servers on loopback for agents to talk to."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.requests import Request
from starlette.responses import Response

from tests.tenants import eventually


@asynccontextmanager
async def listening(app):
    """Yields its URL. `app` is an ASGI app, or makes one from that URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = app(url) if getattr(app, "__name__", "").endswith("_at") else app
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1))
        server.capture_signals = nullcontext
        serving = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started)
        try:
            yield url
        finally:
            server.should_exit = True
            await serving


class Recorder:
    """Keeps every request, and answers with `answer(path, body)`."""

    def __init__(self):
        self.requests, self.answer = [], lambda path, body: Response()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            request = Request(scope, receive)
            self.requests.append((request.url.path, request.headers, body := await request.body()))
            await self.answer(request.url.path, body)(scope, receive, send)

    def spans(self):
        batches = [ExportTraceServiceRequest.FromString(body) for path, _, body in self.requests if "otel" in path]
        return [span for b in batches for r in b.resource_spans for scope in r.scope_spans for span in scope.spans]


def attributes(span):
    return {each.key: each.value.string_value for each in span.attributes}
