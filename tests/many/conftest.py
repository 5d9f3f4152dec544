from tests.engine.conftest import host, lab, labs  # noqa: F401
