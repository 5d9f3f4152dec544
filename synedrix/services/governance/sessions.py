"""Signing in to the console. A session stands for an API key, so revoking the key ends it."""

import secrets

from synedrix.domain.errors import Forbidden, Unauthenticated
from synedrix.domain.governance.principals import Principal
from synedrix.services.governance.keys import authenticate, hashed
from synedrix.store import keys
from synedrix.store.database import Database

SESSION_SECONDS = 12 * 3600
LINK_SECONDS = 15 * 60
_LINK = "sdl_"


async def _grant(db: Database, api_key: str, prefix: str, seconds: int) -> str:
    # A platform key has no goals to show.
    if (who := await authenticate(db, api_key)).tenant and who.only_sends:
        raise Forbidden("this key can send messages and nothing else")
    token = prefix + secrets.token_urlsafe(32)
    async with db.platform() as connection:
        await keys.add_session(connection, hashed(token), hashed(api_key), prefix == _LINK, seconds)
    return token


async def make_link(db: Database, api_key: str) -> str:
    return await _grant(db, api_key, _LINK, LINK_SECONDS)


async def sign_in(db: Database, credential: str) -> str:
    """From an API key, or from a link's token, which is then used up. Returns the session's token."""
    if not credential.startswith(_LINK):
        return await _grant(db, credential, "sds_", SESSION_SECONDS)
    token = "sds_" + secrets.token_urlsafe(32)
    async with db.platform() as connection:
        if not await keys.trade_link(connection, hashed(credential), hashed(token), SESSION_SECONDS):
            raise Unauthenticated("this link has been used, or has expired. `synedrix console` prints a new one")
    return token


async def holder(db: Database, token: str) -> Principal:
    async with db.platform() as connection:
        if not (who := await keys.holder_of(connection, hashed(token), by="by_session")):
            raise Unauthenticated("you are not signed in")
    return who


async def sign_out(db: Database, token: str) -> None:
    async with db.platform() as connection:
        await keys.end_session(connection, hashed(token))
