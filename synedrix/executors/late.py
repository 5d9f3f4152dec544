"""The control plane, for the built-ins. It loads on first use: `validate` and a tenant's worker have no store."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from synedrix.executors import control_plane as plane
else:

    class _Late:
        def __getattr__(self, name: str) -> object:
            return getattr(import_module("synedrix.executors.control_plane"), name)

    plane = _Late()

__all__ = ["plane"]
