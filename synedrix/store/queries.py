"""Named statements from the `.sql` files beside this one."""

import re
from importlib.resources import files


def load(name: str) -> dict[str, str]:
    """Each statement follows a line `-- name: NAME`."""
    text = (files(__package__) / "sql" / f"{name}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return {key: sql.strip().removesuffix(";") for key, sql in zip(parts[::2], parts[1::2], strict=True)}


def migrations() -> dict[str, str]:
    """Every migration's text by its name, in order."""
    found = sorted((files("synedrix") / "migrations").iterdir(), key=lambda file: file.name)
    return {file.name: file.read_text(encoding="utf-8") for file in found if file.name.endswith(".sql")}
