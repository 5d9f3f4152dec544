"""Who is asking, and what their roles allow."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from synedrix.domain.errors import Forbidden

BUILT_IN_ROLES = frozenset({"submitter", "approver", "viewer", "admin"})


@dataclass(frozen=True)
class Principal:
    """The holder of a credential. A platform credential has no tenant."""

    name: str
    tenant_id: str | None
    roles: frozenset[str]
    business_instance_id: str | None = None
    capabilities: tuple[str, ...] | None = None

    @property
    def effective_roles(self) -> frozenset[str]:
        # An admin is not "legal" or "finance": those have to be given by name.
        return self.roles | BUILT_IN_ROLES if "admin" in self.roles else self.roles

    @property
    def may_look(self) -> bool:
        """A key with only roles of its own, such as "legal", sees just the requests that name them."""
        return not self.roles.isdisjoint(BUILT_IN_ROLES)

    @property
    def only_sends(self) -> bool:
        """Such a key is given to outside systems, and can do nothing but send messages."""
        return self.roles == {"sender"}

    def may_reach(self, business_instance_id: str | None) -> bool:
        return self.business_instance_id in (None, business_instance_id)

    @property
    def tenant(self) -> str:
        if self.tenant_id is None:
            raise Forbidden("this is a platform key; goals need a key that belongs to exactly one tenant")
        return self.tenant_id

    def require(self, *roles: str) -> None:
        if self.effective_roles.isdisjoint(roles):
            raise Forbidden(f'"{self.name}" needs the role {" or ".join(roles)} for this')


def covered(capability: str, patterns: Iterable[str]) -> bool:
    return any(_matches(capability, pattern) for pattern in patterns)


def _matches(name: str, pattern: str) -> bool:
    # `fnmatchcase` compiles each pattern, which a policy of many thousands cannot afford, so only rare ones go to it.
    if "?" in pattern or "[" in pattern:
        return fnmatchcase(name, pattern)
    return name == pattern or (
        "*" in pattern and all(part in name for part in pattern.split("*")) and fnmatchcase(name, pattern)
    )
