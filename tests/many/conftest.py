from tests.engine.conftest import host, lab, labs, rt  # noqa: F401
