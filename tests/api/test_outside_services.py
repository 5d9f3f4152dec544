"""A Redis that refuses us, two receivers of traces, and what the image installs."""

import asyncio
import re
import subprocess
import tomllib

import pytest

from synedrix.api.metrics import Metrics
from synedrix.local.programs import program
from synedrix.services.runtime import open_runtime
from synedrix.telemetry import spans
from tests.agents.servers import Recorder, listening
from tests.manuals import DOCS


@pytest.mark.parametrize(
    ("options", "cause"), [(("--requirepass", "another"), "password"), (("--maxmemory", "1"), "full")]
)
async def test_a_redis_that_refuses_us_costs_one_log_line_and_shows_in_the_metrics(
    settings, tmp_path_factory, caplog, options, cause
):
    folder = tmp_path_factory.mktemp("redis")
    command = [program("redis-server"), "--port", "0", "--unixsocket", "s", "--save", "", *options]
    server = await asyncio.create_subprocess_exec(*command, cwd=folder, stdout=subprocess.PIPE)
    try:
        await server.stdout.readuntil(b"eady to accept")
        async with open_runtime(settings.model_copy(update={"redis_url": f"unix://{folder}/s"})) as rt:
            for _ in range(3):
                await rt.notes.keep_note("acme", "g", "card", "4242")
                assert await rt.notes.working("acme", "g") == {}
            figures = (await Metrics(rt).answer()).body.decode()
    finally:
        server.kill()
        await server.communicate()

    [line] = [record.getMessage() for record in caplog.records if "Redis" in record.getMessage()]
    assert cause in line and "4242" not in line
    assert "\nsynedrix_redis_up 0.0" in figures
    assert float(re.search(r"\nsynedrix_redis_errors_total (\S+)", figures)[1]) >= 3


async def test_a_redis_that_works_shows_as_up(http_with):
    assert "\nsynedrix_redis_up 1.0" in (await http_with().get("/metrics")).text


@pytest.mark.parametrize("variable", ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"])
async def test_the_collector_and_langfuse_each_get_only_their_own_credential(monkeypatch, variable):
    monkeypatch.setenv(variable, "x-api-key=collectors")
    async with listening(receiver := Recorder()) as url:
        for name, headers in (("collector", ()), ("langfuse", (("Authorization", "Basic langfuses"),))):
            tracer = spans.tracer_for(f"{url}/otel/{variable}/{name}", headers)
            spans.begin(tracer, name, spans.Lineage("acme", "g", "c"), None, {}).end()
        await asyncio.to_thread(spans.flush)

    sent = {path.rpartition("/")[2]: (h.get("x-api-key"), h.get("authorization")) for path, h, _ in receiver.requests}
    assert sent == {"collector": ("collectors", None), "langfuse": (None, "Basic langfuses")}
    assert {span.name for span in receiver.spans()} == set(sent)


def test_the_image_installs_every_extra_that_a_deployment_can_use_or_those_it_is_given():
    dockerfile, project = (DOCS.parent / "Dockerfile").read_text(), (DOCS.parent / "pyproject.toml").read_text()
    extras = set(tomllib.loads(project)["project"]["optional-dependencies"]) - {"bench", "dev", "testing"}
    [default] = re.findall(r"^ARG EXTRAS=(.*)", dockerfile, re.MULTILINE)
    [wanted] = re.findall(r"pip install .* (\S+)$", dockerfile, re.MULTILINE)

    assert set(default.split(",")) == extras
    for given, installed in {"openai,mcp": ".[openai,mcp]\n", "": ".\n"}.items():
        assert subprocess.check_output(f"echo {wanted}", shell=True, env={"EXTRAS": given}, text=True) == installed
