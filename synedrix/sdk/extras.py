"""Optional libraries."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Called when an app is declared, so that a missing library stops the worker and not a goal."""
    if any(find_spec(module) is None for module in modules):
        raise ImportError(f"this needs an extra: pip install 'synedrix[{extra}]'")
