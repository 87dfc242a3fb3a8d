"""Refusals that a client acts on."""

from intakt.errors import IntaktError


class ConflictError(IntaktError):
    def __init__(self, kind: str, message: str, **members: object) -> None:
        super().__init__(message)
        self.kind, self.members = kind, members
