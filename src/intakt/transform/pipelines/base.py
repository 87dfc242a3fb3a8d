"""The contract of a pipeline's plug-in step."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from intakt.transform.steps.base import Inputs

if TYPE_CHECKING:
    import polars as pl


class Tables(Inputs, Protocol):
    """The earlier steps' tables, and every dataset as it stood at one write."""

    def columns(self, table: str, /, *names: str) -> dict[str, str]:
        """The types of these columns of a step's table, or of all."""


@dataclass(frozen=True)
class Rows:
    columns: Mapping[str, str]
    """The type of each."""
    records: pl.DataFrame | Iterable[Mapping[str, Any]]
    """Text must be spelled as PostgreSQL reads it."""


class Transform(ABC):
    """A pure function from tables to one more. Register a subclass under `intakt.transforms`."""

    version: str
    """Change it whenever the same tables would give other rows."""

    @abstractmethod
    def run(self, tables: Tables, needs: Sequence[str], parameters: Mapping[str, str]) -> Rows:
        """`needs` names the tables that the step was given, in order."""
