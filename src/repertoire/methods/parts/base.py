"""What all parts share."""

from collections.abc import Sequence
from typing import Any, ClassVar

from repertoire.core.settings import Settings
from repertoire.library.library import Library


class Part:
    """One step of a recipe. It holds no state: what changes is given to it as a named record.

    A recipe's settings are those of all its parts together, and each part is given the whole.
    """

    Settings: ClassVar[type[Settings]] = Settings

    def parts(self) -> Sequence["Part"]:
        """This part, and any that it is made of."""
        return [self]

    def check(self, settings: Any, tasks: list[str], library: Library | None) -> None:
        """Raise an `InputError` if it cannot learn `tasks`, starting from `library`."""
