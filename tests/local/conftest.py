from collections.abc import Iterator
from pathlib import Path

import pytest

from synedrix.local import control
from tests.local.support import SHOP


@pytest.fixture(scope="module")
def closed_home(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """A home with a space in its name, in a folder that only its owner may enter, beside an app."""
    folder = tmp_path_factory.mktemp("closed").resolve()
    folder.chmod(0o700)
    (folder / "shop.py").write_text(SHOP)
    home = folder / "my home"
    yield home
    control.stop(home)
