"""`synedrix mcp`: what an assistant may do with Synedrix. Deciding a request is left out on purpose."""

from synedrix.cli.options import connect
from synedrix.domain.errors import Refused


async def serve() -> None:
    """Let an assistant list capabilities and validate, submit and inspect goals, over MCP on standard input."""
    from synedrix.sdk.extras import require

    try:
        require("mcp", "mcp")
    except ImportError as missing:
        raise Refused(str(missing)) from None
    from synedrix.client.assistant import server_for

    async with connect() as client:
        await server_for(client).run_stdio_async()
