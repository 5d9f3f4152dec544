"""A project: the manifests under a folder's `manifests/`, and its Python files."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from synedrix.domain.errors import Problem, Refused, did_you_mean, refused
from synedrix.domain.values import Json
from synedrix.domain.values.documents import Document
from synedrix.domain.values.forms import read_form
from synedrix.manifests.forms import KINDS, AgentManifest, AppManifest, Manifest, PolicyManifest
from synedrix.sdk.loading import describe_crash
from synedrix.sources import configured_limits, read_file


@dataclass(frozen=True, eq=False)
class Entry:
    """A manifest, and where it was written. `within` is its place in a file that lists several."""

    manifest: Manifest
    written: Json
    file: str
    document: Document
    within: str = ""

    @property
    def name(self) -> str:
        return f"{self.manifest.id}@{self.manifest.version}"


@contextmanager
def reading(file: str, document: Document, within: str = "") -> Iterator[None]:
    """Whatever is refused inside is given its file and line. A declaration says so with a built-in error."""
    try:
        yield
    except (Refused, ValueError, TypeError, ImportError) as error:
        found = error.errors if isinstance(error, Refused) else [Problem("invalid_document", str(error))]
        placed = document.locate(replace(p, path=".".join(filter(None, (within, p.path)))) for p in found)
        problems = [replace(p, path=f"{file}{f':{p.line}' if p.line else ''} {p.path}".strip()) for p in placed]
        raise Refused(problems) from None


def read_entry(written: Json, file: str, document: Document, within: str = "") -> Entry:
    with reading(file, document, within):
        kind = written.get("kind") if isinstance(written, dict) else None
        if not isinstance(kind, str) or kind not in KINDS:
            message = f"a manifest needs a kind: {', '.join(KINDS)}.{did_you_mean(kind, KINDS)}"
            raise refused("invalid_document", message, "kind")
        return Entry(read_form(KINDS[kind], written), written, file, document, within)


class Project:
    def __init__(self, folder: Path, entries: list[Entry]) -> None:
        self.folder, self.entries = folder.resolve(), entries
        self._modules: dict[str, Any] = {}
        if len(apps := [entry.manifest for entry in entries if isinstance(entry.manifest, AppManifest)]) != 1:
            raise refused("invalid_app", "a project needs exactly one manifest of kind app", str(folder))
        self.app = apps[0]
        self.by_name: dict[str, Entry] = {}
        for entry in entries:
            manifest = entry.manifest
            prefix = "policy " if isinstance(manifest, PolicyManifest) else "app " if manifest is self.app else ""
            for name in {manifest.id, manifest.capability} if isinstance(manifest, AgentManifest) else {manifest.id}:
                if (first := self.by_name.setdefault(prefix + name, entry)) is not entry:
                    raise refused("invalid_document", f'"{name}" is already in {first.file}', entry.file)

    @classmethod
    def read(cls, folder: Path) -> "Project":
        """Every file's problems at once."""
        entries, problems, limits = [], [], configured_limits()
        found = (folder / "manifests").rglob("[!.]*")
        files = sorted(file for file in found if file.suffix.lower() in (".yaml", ".yml", ".json"))
        if not files:
            raise refused("invalid_app", "there is no manifest in its manifests/. Try `synedrix init`", str(folder))
        for file in files:
            try:
                with reading(str(file), Document(None)):
                    document = read_file(file, limits)
                many = isinstance(document.value, list)
                for index, written in enumerate(document.value if many else [document.value]):
                    entries.append(read_entry(written, str(file), document, f"[{index}]" if many else ""))
            except Refused as refusal:
                problems += refusal.errors
        if problems:
            raise Refused(problems)
        return cls(folder, entries)

    def needs(self, entry: Entry) -> list[Entry]:
        return [self.by_name[name] for name in sorted(set(entry.manifest.uses)) if name in self.by_name]

    def handler(self, reference: str) -> Any:
        """Loaded by path, so that two projects can each have a `handlers.py`."""
        file, _, name = reference.partition(":")
        if file not in self._modules:
            if not (path := self.folder / file).is_file() or not path.is_relative_to(self.folder):
                raise ValueError(f"the project has no file {file}")
            module_name = f"synedrix_project_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
            spec = importlib.util.spec_from_file_location(module_name, path)
            assert spec and spec.loader
            sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
            if str(self.folder) not in sys.path:
                sys.path.append(str(self.folder))
            try:
                # From the source, which is what a release seals, and never from a cached compilation.
                exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
            except (Exception, SystemExit) as error:
                raise ValueError(f"{file} cannot be loaded: {describe_crash(error, self.folder)}") from None
            self._modules[file] = module
        if not hasattr(module := self._modules[file], name):
            raise ValueError(f'{file} has no "{name}".{did_you_mean(name, vars(module))}')
        return getattr(module, name)

    def sources(self) -> dict[str, str]:
        """The SHA-256 of each Python file as Python reads it, so a checkout's line endings do not count."""
        found = {}
        for root, folders, names in os.walk(self.folder, followlinks=True):
            folders[:] = [f for f in folders if not (f.startswith(".") or Path(root, f, "pyvenv.cfg").exists())]
            for file in (Path(root, name) for name in names if name.endswith(".py")):
                try:
                    text = importlib.util.decode_source(file.read_bytes())
                except (OSError, SyntaxError, UnicodeDecodeError) as error:
                    raise refused("invalid_app", f"this cannot be read: {error}", str(file)) from None
                found[file.relative_to(self.folder).as_posix()] = hashlib.sha256(text.encode()).hexdigest()
        return dict(sorted(found.items()))
