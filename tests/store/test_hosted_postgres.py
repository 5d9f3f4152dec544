"""What hosted Postgres does: it fails over, sits behind poolers, and has URLs with libpq's parameters."""

import asyncio
import secrets
import ssl
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import asyncpg
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from synedrix.domain.errors import Refused, SynedrixError, Unreachable
from synedrix.store.database import Database
from synedrix.store.migrate import apply_migrations

TIMEOUTS = """SELECT current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout'),
    current_setting('statement_timeout')"""
WRITE = "DELETE FROM platform.sessions WHERE false"


class Login:
    """One of the test's own, on the stack's database."""

    def __init__(self, stack, settings):
        self.name, self.server = f"login_{secrets.token_hex(4)}", urlsplit(stack.postgres_dsn)
        self._settings = settings.model_copy(update={"postgres_admin_dsn": stack.postgres_admin_dsn})

    def settings(self, query="", *, password="first", address=None, **changes):
        address = address or f"127.0.0.1:{self.server.port}"
        dsn = f"postgresql://{self.name}:{password}@{address}{self.server.path}?{query}".removesuffix("?")
        return self._settings.model_copy(update={"postgres_dsn": dsn, **changes})


@pytest.fixture
async def login(stack, settings, superuser):
    login = Login(stack, settings)
    await apply_migrations(login.settings())
    yield login
    await superuser.execute(f"DROP OWNED BY {login.name}; DROP ROLE {login.name}")


@asynccontextmanager
async def pooler(port, tls=None):
    """Yields the port of a relay that passes on only the user and the database from a client's start-up message."""

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        async def message():
            return await reader.readexactly(int.from_bytes(await reader.readexactly(4)) - 4)

        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            if len(first := await message()) == 4:
                writer.write(b"S" if tls else b"N")
                if tls:
                    await writer.start_tls(tls)
                first = await message()
            words = first[4:].split(b"\0")
            given = dict(zip(words[::2], words[1::2], strict=False))
            kept = b"%buser\0%b\0database\0%b\0\0" % (first[:4], given[b"user"], given[b"database"])
            answers, server = await asyncio.open_connection("127.0.0.1", port)
            server.write((len(kept) + 4).to_bytes(4) + kept)
            await asyncio.gather(copy(reader, server), copy(answers, writer))

    with closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as listener:
        yield listener.sockets[0].getsockname()[1]


def certificate_for_localhost(file):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=db"), datetime.now(UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    file.write_bytes(signed.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


async def opens(settings):
    async with Database.open(settings) as db:
        await db.ping()
    return True


async def write_alone(db):
    async with db.platform() as connection:
        await connection.execute(WRITE)


async def write_in_a_transaction(db):
    async with db.tenant("acme") as tx:
        await tx.connection.execute(WRITE)


@pytest.mark.parametrize("use", [Database.ping, write_alone, write_in_a_transaction])
async def test_one_refused_write_drops_every_connection_to_a_former_primary(login, superuser, use):
    await superuser.execute(f"ALTER ROLE {login.name} SET default_transaction_read_only = on")
    async with Database.open(login.settings()) as db:
        async with db.platform(), db.platform():
            await superuser.execute(f"ALTER ROLE {login.name} RESET default_transaction_read_only")

        with pytest.raises(Unreachable, match="read-only"):
            await use(db)

        async with db.platform() as one, db.platform() as other:
            assert [await connection.execute(WRITE) for connection in (one, other)] == ["DELETE 0"] * 2


async def test_of_several_hosts_only_one_that_takes_writes_is_used(login, superuser):
    twice = login.settings(address=",".join([f"127.0.0.1:{login.server.port}"] * 2))
    assert await opens(twice)
    await superuser.execute(f"ALTER ROLE {login.name} SET default_transaction_read_only = on")
    with pytest.raises(Unreachable, match="read-write"):
        await opens(twice)


@pytest.mark.parametrize("declared", [False, True])
async def test_timeouts_hold_behind_a_pooler_that_drops_start_up_settings(login, declared):
    async with pooler(login.server.port) as port:
        settings = login.settings(address=f"127.0.0.1:{port}", postgres_pooler=declared, lease_seconds=20)
        await apply_migrations(settings)
        async with Database.open(settings) as db:
            async with db.platform() as connection:
                assert tuple(await connection.fetchrow(TIMEOUTS)) == ("16s", "20s", "5min")
                # As on another of the pooler's connections.
                await connection.execute("SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0")
            async with db.tenant("acme") as tx:
                assert tuple(await tx.connection.fetchrow(TIMEOUTS)) == ("16s", "20s", "5min")


async def test_a_providers_parameters_work_for_both_logins(login, stack):
    query = "connect_timeout=30&channel_binding=prefer&gssencmode=disable&application_name=shop"
    settings = login.settings(query, postgres_admin_dsn=f"{stack.postgres_admin_dsn}?{query}")
    assert await apply_migrations(settings) == []
    async with Database.open(settings) as db, db.platform() as connection:
        assert await connection.fetchval("SHOW application_name") == "shop"


async def test_verify_full_trusts_the_systems_authorities_and_checks_the_name(login, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    async with pooler(login.server.port, certificate_for_localhost(file := tmp_path / "db.pem")) as port:
        with pytest.raises(Refused, match="sslrootcert"):
            await opens(login.settings("sslrootcert=system", address=f"localhost:{port}"))
        assert await opens(login.settings(f"sslmode=verify-full&sslrootcert={file}", address=f"localhost:{port}"))

        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        for query in ("sslmode=verify-full", "sslrootcert=system", "sslmode=verify-full&sslrootcert=system"):
            assert await opens(login.settings(query, address=f"localhost:{port}"))
        with pytest.raises(Refused, match="mismatch"):
            await opens(login.settings("sslrootcert=system", address=f"127.0.0.1:{port}"))


async def test_a_parameter_that_cannot_be_honoured_is_named(login, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    named = {
        "channel_binding=require": "channel_binding",
        "connect_timeout=soon": "connect_timeout",
        "sslmode=strict": "sslmode",
        "sslmode=require": "sslmode",
        "sslmode=verify-ca": "sslrootcert",
        "sslmode=require&sslrootcert=system": "sslrootcert",
        f"sslmode=verify-full&sslrootcert={tmp_path}/absent": "sslrootcert",
        f"sslcert={tmp_path}/absent": "sslcert",
        "target_session_attrs=best": "target_session_attrs",
        "keepalives_idle=30": "keepalives_idle",
        "pgbouncer=true": "pgbouncer",
    }
    for query, name in named.items():
        with pytest.raises(SynedrixError, match=name) as refusal:
            await opens(login.settings(query))
        assert "first" not in str(refusal.value)


async def test_migrating_sets_a_changed_password_and_leaves_an_unchanged_one_alone(login, superuser):
    stored = "SELECT rolpassword FROM pg_authid WHERE rolname = $1"
    before = await superuser.fetchval(stored, login.name)
    await apply_migrations(login.settings())
    assert await superuser.fetchval(stored, login.name) == before

    await apply_migrations(login.settings(password="it's%20new"))

    assert await opens(login.settings(password="it's%20new"))
    with pytest.raises(Refused, match="password"):
        await opens(login.settings())


@pytest.mark.parametrize("other_use", ["ALTER ROLE {0} BYPASSRLS", "SET ROLE {0}; SELECT lo_create(0); RESET ROLE"])
async def test_migrating_does_not_take_over_a_login_that_has_another_use(login, superuser, caplog, other_use):
    await superuser.execute(other_use.format(login.name))
    await apply_migrations(login.settings(password="second"))

    await (await asyncpg.connect(login.settings().postgres_dsn)).close()
    assert f"ALTER ROLE {login.name} PASSWORD" in caplog.text and "second" not in caplog.text
