"""Noticing that the files of an app have changed."""

import logging
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from synedrix.domain.errors import Unreachable

# Not every file, or an app that writes beside its code would restart itself.
_SOURCES = (".py", ".yaml", ".yml")


class Watcher:
    """Watches from the moment that it is made."""

    def __init__(self, apps: Sequence[str], home: Path) -> None:
        # Only now, as most stacks never reload.
        import watchfiles

        # It would log each change, and that log may lie in a watched folder.
        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        self._releases = {Path(app).resolve() for app in apps if app.endswith(".json")}
        self._folders = {folder for app in apps if not app.endswith(".json") for folder in _folders_of(app)}
        self._is_wanted = watchfiles.DefaultFilter(ignore_paths=[f"{home}{os.sep}"])
        # A file is watched through its folder, since an editor may replace it.
        roots = sorted(root for root in {*self._folders, *(file.parent for file in self._releases)} if root.is_dir())
        # With a filter of its own, it would not come back for as long as other files go on changing.
        self._changes = watchfiles.watch(
            *roots or [Path.cwd()],
            watch_filter=None,
            debounce=400,
            rust_timeout=1,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        self.changed()

    def changed(self) -> list[str]:
        """The files that have changed since the last call. It takes half a second at most."""
        try:
            changes = next(self._changes)
        except (OSError, RuntimeError) as error:
            raise Unreachable(f"--reload cannot watch the apps' files: {error}") from None
        files = {Path(file) for change, file in changes if self._is_wanted(change, file)}
        return sorted(os.path.relpath(file) for file in files if self._is_source(file))

    def _is_source(self, file: Path) -> bool:
        return file in self._releases or any(
            file.is_relative_to(folder / "manifests" if file.suffix == ".json" else folder)
            for folder in self._folders
            if file.suffix in (*_SOURCES, ".json")
        )


def _folders_of(app: str) -> list[Path]:
    """Found without importing the app, which may be broken."""
    if ":" not in app:
        return [Path(app).resolve()]
    here, package = Path.cwd(), app.partition(":")[0].partition(".")[0]
    is_here = (here / package).is_dir() or (here / f"{package}.py").exists()
    if is_here or not (found := package.isidentifier() and find_spec(package)):
        return [here]
    elsewhere = found.submodule_search_locations or [str(Path(found.origin or "").parent)]
    return [here, *(Path(folder).resolve() for folder in elsewhere)]
