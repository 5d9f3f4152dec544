import asyncio

import httpx
import pytest

from tests.api.support import Receiver


@pytest.fixture(scope="session")
async def http_with(stack):
    """Makes a plain HTTP client that sends this key. They all share one pool."""
    async with httpx.AsyncHTTPTransport(verify=False) as pool:

        def make(api_key=None):
            headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
            return httpx.AsyncClient(base_url=stack.api_url, headers=headers, transport=pool, timeout=60)

        yield make


@pytest.fixture
def http_as(http_with):
    async def make(tenant, name, *roles, **scope):
        return http_with((await tenant.key(name, *roles, **scope)).api_key)

    return make


@pytest.fixture
async def http(http_as, acme):
    """An admin of `acme`."""
    return await http_as(acme, "carol", "admin")


@pytest.fixture(scope="session")
async def openapi(http_with):
    return (await http_with().get("/openapi.json")).json()


@pytest.fixture
def hooks_url(stack_settings):
    return stack_settings["webhook_allow"]


@pytest.fixture
async def receiver(webhook_socket, hooks_url, acme):
    receiver = Receiver(f"{hooks_url}/{acme.id}")
    async with await asyncio.start_server(receiver.serve, sock=webhook_socket.dup()):
        yield receiver
