"""Every way of starting and ending a stack."""

import json
import os
import signal
import stat
from dataclasses import asdict, replace

import asyncpg
import psutil
import pytest

from synedrix.domain.errors import Unreachable
from synedrix.local import control
from synedrix.local.files import Layout
from synedrix.local.ports import Ports
from synedrix.local.state import running
from tests.local.support import SYNEDRIX, cli, eventually, guest, processes_of, spawned


@pytest.fixture
def home(closed_home):
    yield closed_home
    control.stop(closed_home)


def kill_supervisor(info):
    supervisor = psutil.Process(info.pids["redis"]).parent()
    supervisor.kill()
    eventually(lambda: running(info.home) is None)


def test_with_nothing_up_info_is_unreachable_and_down_does_nothing(tmp_path):
    home = tmp_path / "unused"
    assert cli(home, "info").returncode == 4
    assert json.loads(cli(home, "down", "--json").stdout) == {"stopped": False}
    assert not home.exists()


def test_two_starts_at_once_share_one_stack_and_down_leaves_no_process(home):
    command = (*SYNEDRIX, "up", "--detach", "--json")
    with spawned(home, *command) as first, spawned(home, *command) as second:
        outputs = [process.communicate() for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert json.loads(outputs[0][0]) == json.loads(outputs[1][0])
    assert {process.pid for process in processes_of(home)} > set(running(home).pids.values())

    assert json.loads(cli(home, "down", "--json").stdout) == {"stopped": True}
    assert processes_of(home) == []
    assert running(home) is None


async def test_after_the_supervisor_is_killed_up_and_down_clean_up_and_data_keys_and_ports_are_kept(home):
    # Not the usual ports, which another test's stack may take while this one is down.
    (file := Layout(home).ports).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({name: usual + 10_000 for name, usual in asdict(Ports()).items()}))
    before = control.start(home=home)
    connection = await asyncpg.connect(before.postgres_admin_dsn)
    await connection.execute("CREATE TABLE public.kept AS SELECT 'still here' AS note")
    await connection.close()
    orphans = [psutil.Process(pid) for pid in before.pids.values()]
    kill_supervisor(before)

    after = control.start(home=home)
    assert not set(orphans) & set(processes_of(home))
    assert replace(after, pids={}) == replace(before, pids={})
    connection = await asyncpg.connect(after.postgres_admin_dsn)
    assert await connection.fetchval("SELECT note FROM public.kept") == "still here"
    await connection.close()
    assert stat.S_IMODE(home.parent.stat().st_mode) == 0o700

    kill_supervisor(after)
    assert control.stop(home)
    assert processes_of(home) == []


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGHUP], ids=lambda signum: signum.name)
def test_a_signal_to_a_foreground_stack_leaves_no_process(home, signum):
    with spawned(home, *SYNEDRIX, "up") as up:
        assert "Ctrl-C" in up.stdout.readline(), up.stderr.read()
        up.send_signal(signum)
        assert up.wait(40) == 0
    assert processes_of(home) == []


def test_sigterm_during_start_up_leaves_no_process(home):
    with spawned(home, *SYNEDRIX, "up", "--detach") as up:
        eventually(lambda: len(processes_of(home)) > 3)
        up.terminate()
        assert up.wait(40) != 0
    assert processes_of(home) == []


def test_a_bad_app_is_refused_with_the_workers_own_error(home):
    done = cli(home, "up", "--detach", "--app", "no_such_module:app")
    assert done.returncode == 2
    assert "worker failed to start" in done.stderr
    assert "no_such_module" in done.stderr
    assert processes_of(home) == []


def test_a_server_that_cannot_start_is_named_with_the_end_of_its_log(tmp_path):
    (tmp_path / "temporal.db").write_text("This is no database. " * 100)
    with pytest.raises(Unreachable, match=r"(?s)temporal failed to start.*not a database"):
        control.start(home=tmp_path)
    assert processes_of(tmp_path) == []


def test_a_temporary_stack_outlives_its_starter_and_goes_when_its_last_user_is_killed(home):
    starter = control.temporary(home=home, worker=False)
    info = starter.__enter__()
    assert "worker" not in info.pids
    with guest(home) as last:
        starter.__exit__(None, None, None)
        assert running(home) == info
        os.kill(last.pid, signal.SIGKILL)
        eventually(lambda: processes_of(home) == [])
