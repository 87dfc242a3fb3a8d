"""What a puller is: a pack's way to read a cloud vendor's API."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol
from urllib.parse import urlsplit

from msgspec import Struct


@dataclass(frozen=True)
class FormField:
    """A question of a set-up form. Its answer is the adapter's option of that name, or a part of a credential."""

    name: str
    label: str
    required: bool = True
    choices: tuple[str, ...] = ()
    secret: bool = False


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: Mapping[str, str]
    content: bytes


class Pull(Protocol):
    """One pull of one feed."""

    @property
    def options(self) -> Mapping[str, str]: ...

    @property
    def credential(self) -> Mapping[str, str]: ...

    @property
    def cursors(self) -> Mapping[str, str]:
        """As the last committed pages left them."""

    def request(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        form: Mapping[str, str] | None = None,
        tolerate: Sequence[int] = (),
    ) -> Reply:
        """GET, or with `form` POST, at a configured address. It heeds `Retry-After`, and raises on an error status."""


@dataclass(frozen=True)
class Page:
    name: str
    content: bytes | None
    """None if only cursors move."""
    cursors: Mapping[str, str | None] = field(default_factory=dict)
    """They commit with this page. None forgets one."""


class Puller(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A vendor's settings in `intakt.yaml`. Register a subclass, as frozen and kw_only, under `intakt.pullers`."""

    url: str
    title: str | None = None

    adapter: ClassVar[str]

    def __post_init__(self) -> None:
        for address in (self.url, *self.sign_in_urls()):
            parts = urlsplit(address)
            is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
            if not (is_local or (parts.scheme == "https" and parts.hostname)) or parts.port == 0:
                raise ValueError("an address must begin with https://, unless it is on loopback")
            if "@" in parts.netloc or parts.query or parts.fragment:
                raise ValueError("an address cannot hold a login or a query")

    def sign_in_urls(self) -> Sequence[str]:
        """A form may be posted to exactly these. All else goes only to the scheme, host and port of `url`."""
        return ()

    def fields(self) -> Sequence[FormField]:
        return ()

    def credential_fields(self) -> Sequence[FormField]:
        raise NotImplementedError

    def pull(self, pull: Pull) -> Iterator[Page]:
        """What is new since the cursors, in order. Pages that came before an error are committed too."""
        raise NotImplementedError
