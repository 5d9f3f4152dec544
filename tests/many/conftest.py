from tests.cli.conftest import act_as, cli, local, plan, tenant  # noqa: F401
from tests.engine.conftest import host, lab, labs, rt  # noqa: F401
