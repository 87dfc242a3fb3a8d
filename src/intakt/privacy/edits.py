"""What is to be taken out of one parsing of a file."""

from dataclasses import dataclass, field

from intakt.schema.keyed_hash import Key
from intakt.schema.masks import Masker, Place


@dataclass
class Edit:
    removed: set[int] = field(default_factory=set)
    emptied: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """Rows that gave the subject another's record. Each becomes its deletion, and keeps only these fields."""
    blanked: set[int] = field(default_factory=set)
    """Unreadable rows. They stay skips, so that counts and holds are as they were, and lose their text."""
    places: dict[str, list[Place]] = field(default_factory=dict)
    """Of masked values, by dataset."""
    is_sheared: bool = False
    """Whether all that is no row must go, such as a title, an unread sheet or a change's earlier values."""
    cleared: set[str] = field(default_factory=set)
    """The datasets whose rows all go."""

    def __bool__(self) -> bool:
        return bool(self.removed or self.cleared) or not self.is_simple

    @property
    def rows(self) -> set[int]:
        return {*self.removed, *self.emptied, *self.blanked}

    @property
    def is_simple(self) -> bool:
        """Whether a file of lines or messages can take it in its own format."""
        return not (self.emptied or self.blanked or self.places or self.is_sheared)

    def masker(self, key: Key) -> Masker:
        return Masker([place for places in self.places.values() for place in places], key)

    def update(self, other: "Edit") -> None:
        self.removed |= other.removed
        self.emptied |= other.emptied
        self.blanked |= other.blanked
        self.cleared |= other.cleared
        self.is_sheared |= other.is_sheared
