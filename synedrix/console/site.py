"""The console as an app: its headers, its error page, and signing in and out."""

from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from synedrix.console import goals, inbox, insights, registry
from synedrix.console.rendering import page, see
from synedrix.console.visits import Visitor, cookie_name, read_form
from synedrix.domain.errors import Refused, SynedrixError, Unauthenticated, Unreachable
from synedrix.services.governance import sessions
from synedrix.services.runtime import Runtime

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_router = APIRouter()


def _guarded(app: ASGIApp) -> ASGIApp:
    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, with_headers)

    return call


async def _error_page(request: Request, error: Exception) -> Response:
    if isinstance(error, Unauthenticated):
        here = f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?")
        return see("sign-in", next=here if request.method == "GET" else None)
    if isinstance(error, Unreachable):
        return page(request, "error", 503, messages=["The database cannot be reached. Try again in a moment."])
    if isinstance(error, SynedrixError):
        return page(request, "error", error.http_status, messages=[problem.message for problem in error.errors])
    return page(request, "error", getattr(error, "status_code", 404), messages=["There is no such page."])


@_router.get("/sign-in")
async def sign_in_page(request: Request, next: str = "") -> Response:
    return page(request, "sign_in", next=next, message=None)


@_router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    form = await read_form(request, 10_000)
    wanted = form.get("next", "")
    try:
        token = await sessions.sign_in(request.app.state.runtime.db, form.get("credential", "").strip())
    except Refused as refusal:
        return page(request, "sign_in", refusal.http_status, next=wanted, message=str(refusal))
    response = RedirectResponse(wanted if wanted.startswith("/console/") else "/console/", 303)
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        cookie_name(request), token, sessions.SESSION_SECONDS, path="/console", secure=secure, httponly=True
    )
    return response


@_router.post("/sign-out")
async def sign_out(visit: Visitor) -> Response:
    await visit.form()
    await sessions.sign_out(visit.rt.db, visit.token)
    response = see("sign-in")
    response.delete_cookie(cookie_name(visit.request), path="/console")
    return response


@_router.get("/")
async def home(visit: Visitor) -> Response:
    return see("goals" if visit.who.may_look else "inbox")


def create_console(rt: Runtime) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.runtime = rt
    for kind in (SynedrixError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_page)
    for router in (_router, goals.router, inbox.router, insights.router, registry.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("synedrix.console", "static")]))
    return _guarded(app)
