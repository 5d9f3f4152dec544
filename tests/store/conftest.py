import asyncpg
import pytest


@pytest.fixture
async def superuser(stack):
    """It also owns the tables."""
    connection = await asyncpg.connect(stack.postgres_admin_dsn)
    yield connection
    await connection.close()
