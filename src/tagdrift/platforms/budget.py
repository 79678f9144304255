"""What look-ups on X have cost. It outlives the posts, and is written before each request."""

from decimal import Decimal

from tagdrift.digests import digest
from tagdrift.platforms.answers import PlatformError
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.workspace import Workspace


class Spending(Manifest, frozen=True):
    dollars: Decimal


SPENDING = "spending"


def dollars(amount: Decimal) -> str:
    """To the cent, unless that would hide a part of one."""
    exact = f"{amount:,.6f}".rstrip("0")
    return f"${exact.ljust(exact.index('.') + 3, '0')}"


class Budget:
    """The ceiling, and what is left of it."""

    def __init__(self, workspace: Workspace) -> None:
        self._store = workspace.spending()
        self.price = Decimal(str(workspace.settings.platforms.x.price))
        self.ceiling = Decimal(str(workspace.settings.platforms.x.max_spend))

    @property
    def spent(self) -> Decimal:
        spending = self._store.read(SPENDING, Spending)
        return spending.dollars if spending else Decimal(0)

    @property
    def posts_left(self) -> int:
        return max(0, int((self.ceiling - self.spent) // self.price))

    def reserve(self, posts: int) -> int:
        """Counts as many of `posts` as can be afforded as paid for. Raises if none can."""
        with self._store.writing():
            if not (granted := min(posts, self.posts_left)):
                raise PlatformError(
                    f"The ceiling of {dollars(self.ceiling)} for look-ups on X is reached.",
                    "What was looked up is kept. Raise it with `tagdrift run --max-spend DOLLARS`.",
                )
            self._count(granted)
        return granted

    def release(self, posts: int) -> None:
        if posts:
            self._count(-posts)

    def _count(self, posts: int) -> None:
        with self._store.writing() as writer:
            total = self.spent + posts * self.price
            writer.publish(SPENDING, Spending(fingerprint=digest(str(total)), dollars=total))
