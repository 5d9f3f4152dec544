import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from synedrix.local.processes import wait_for

SYNEDRIX = (sys.executable, "-m", "synedrix")

SHOP = """
from synedrix import App

app = App("shop")

@app.function("shop.double")
def double(number: int) -> dict[str, int]:
    return {"number": 2 * number}
"""

_GUEST = """
import sys
from synedrix.local import control

with control.temporary(sys.argv[1:]):
    print("inside", flush=True)
    sys.stdin.read()
"""


def eventually(condition: Callable[[], object]) -> None:
    # Slowly, since a look at every process is costly.
    assert wait_for(lambda: condition() or time.sleep(0.1), 40), "the condition never came true"


def processes_of(home: Path) -> list[psutil.Process]:
    """Found without the state file, so that a process which the stack has lost track of is found too."""
    found = []
    for process in psutil.process_iter(["cmdline", "cwd", "environ", "status"]):
        cwd, environ = process.info["cwd"], process.info["environ"] or {}
        belongs = environ.get("SYNEDRIX_HOME") == str(home) or (cwd and Path(cwd).is_relative_to(home))
        if belongs and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


@contextmanager
def spawned(home: Path, *command: str) -> Iterator[subprocess.Popen[str]]:
    """A command run beside the home, which it knows by a relative name."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("SYNEDRIX_")}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command,
        cwd=home.parent,
        env=env | {"SYNEDRIX_HOME": home.name},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def cli(home: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    with spawned(home, *SYNEDRIX, *arguments) as process:
        output, errors = process.communicate(timeout=150)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


@contextmanager
def guest(home: Path, *apps: str) -> Iterator[subprocess.Popen[str]]:
    """Another process, inside `temporary` until it is killed."""
    with spawned(home, sys.executable, "-c", _GUEST, *apps) as process:
        assert process.stdout.readline() == "inside\n", process.stderr.read()
        yield process
