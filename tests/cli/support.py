import os
import pty
import re
import select
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from synedrix.cli.root import execute
from synedrix.domain.values import decode

SYNEDRIX = (sys.executable, "-m", "synedrix")
# A reader's pytest does not have our development tools as plugins, and takes seconds less to start without them.
_PLAIN_PYTEST = "--assert=plain -p no:schemathesis -p no:hypothesispytest -p no:langsmith_plugin -p no:xdist"

ECHO = {"task_id": "echo", "required_capability": "core.echo", "input_payload": {"said": {"$from": "goal.input.say"}}}
SIGN = {"task_id": "sign", "required_capability": "core.echo", "input_payload": {"sum": 5}, "approval_mode": "hitl"}
FAIL = {"task_id": "fail", "required_capability": "core.fail", "input_payload": {"message": "out of stock"}}
LINGER = {"task_id": "linger", "required_capability": "core.wait", "input_payload": {"seconds": 3600}}


@dataclass(frozen=True)
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return decode(self.out)


def environment(home: Path) -> dict[str, str]:
    """That of a user who has set SYNEDRIX_HOME and nothing else, and has `synedrix` on the PATH."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SYNEDRIX_")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return inherited | {"SYNEDRIX_HOME": str(home), "PATH": path, "PYTEST_ADDOPTS": _PLAIN_PYTEST}


def shell(line: str, folder: Path, env: Mapping[str, str]) -> Done:
    done = subprocess.run(line, shell=True, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=150)
    return Done(done.returncode, done.stdout, done.stderr)


def reader(home: Path, folder: Path, monkeypatch, capsys) -> Callable[[str], Done]:
    """Types a manual's lines. A plain call of the API runs in this process, which is much quicker than a shell."""
    for name in [name for name in os.environ if name.startswith("SYNEDRIX_")]:
        monkeypatch.delenv(name)
    for name in ("SYNEDRIX_HOME", "PATH"):
        monkeypatch.setenv(name, environment(home)[name])
    monkeypatch.chdir(folder)

    def type_in(line):
        key, command = re.fullmatch(r"(?:SYNEDRIX_API_KEY=(\S+) )?(.*)", line).groups()
        program, *words = shlex.split(command)
        if program != "synedrix" or {"up", "--app", "build", "|", ">"} & set(words):
            return shell(line, folder, environment(home))
        capsys.readouterr()
        with patch.dict(os.environ, {"SYNEDRIX_API_KEY": key} if key else {}):
            return Done(execute(words), *capsys.readouterr())

    return type_in


class Terminal:
    """The other side of a command's terminal."""

    def __init__(self, process: subprocess.Popen[bytes], descriptor: int) -> None:
        self.process = process
        self._descriptor = descriptor
        self._seen = b""

    @property
    def text(self) -> str:
        return self._seen.decode(errors="replace")

    def type(self, text: str) -> None:
        os.write(self._descriptor, text.encode())

    def expect(self, text: str) -> None:
        while text not in self.text:
            assert self._read(), f"{text!r} never appeared in:\n{self.text}"

    def finish(self) -> int:
        while self._read():
            pass
        return self.process.wait(30)

    def _read(self) -> bool:
        data = b""
        with suppress(OSError):  # how Linux says that the other side has closed
            if select.select([self._descriptor], [], [], 60)[0]:
                data = os.read(self._descriptor, 65536)
        self._seen += data
        return bool(data)


@contextmanager
def on_terminal(env: Mapping[str, str], *arguments: str) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    env = {**env, "TERM": "xterm", "COLUMNS": "100", "LINES": "24", "NO_COLOR": ""}
    with subprocess.Popen([*SYNEDRIX, *arguments], env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
