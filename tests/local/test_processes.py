import signal
import subprocess
import sys
from dataclasses import replace

from synedrix.local.processes import ProcessId, end

STUBBORN = """
import signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(subprocess.Popen(["sleep", "60"], start_new_session=True).pid, flush=True)
time.sleep(60)
"""


def test_a_recycled_pid_is_left_alone():
    with subprocess.Popen(["sleep", "60"]) as stranger:
        end([replace(ProcessId.of(stranger.pid), started="earlier")], grace=0)
        assert stranger.poll() is None
        stranger.kill()


def test_a_process_that_ignores_sigterm_is_killed_with_its_descendants():
    with subprocess.Popen([sys.executable, "-c", STUBBORN], stdout=subprocess.PIPE) as parent:
        child = ProcessId.of(int(parent.stdout.readline()))
        assert child.alive()
        end([ProcessId.of(parent.pid)], grace=0.1)
        assert parent.poll() == -signal.SIGKILL
        assert not child.alive()
