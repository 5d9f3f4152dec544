import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import synedrix
from synedrix import Refused
from synedrix.domain.values import encode
from synedrix.manifests.loading import load_apps
from synedrix.manifests.sealing import make_release

EXAMPLES = Path(__file__).parents[2] / "examples"
STARTER = Path(synedrix.__file__).parent / "manifests/starter"
# The test stack trusts this one.
KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))


class Projects:
    def __init__(self, root):
        self._root, self._made = root, 0

    def copy(self, source, tenant=None):
        self._made += 1
        folder = shutil.copytree(source, self._root / f"project{self._made}")
        for file in (folder / "manifests").iterdir() if tenant else ():
            text = file.read_text().replace("kind: app\n", f"kind: app\ntenant: {tenant.id}\n")
            file.write_text(text.replace("kind: app,", f"kind: app, tenant: {tenant.id},"))
        return folder


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def load(place):
    return load_apps([str(place)])[1]


def sealed(folder, key=KEY):
    (file := folder / "release.json").write_bytes(encode(make_release(folder, key)))
    return file


async def refusal(asked):
    with pytest.raises(Refused) as raised:
        await asked
    return raised.value.errors[0]
