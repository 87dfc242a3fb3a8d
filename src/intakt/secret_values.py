"""Secrets, which the configuration only points to."""

from pathlib import Path
from urllib.parse import quote, quote_plus

from msgspec import Struct

from intakt import environment
from intakt.errors import UsageError

_revealed: set[str] = set()


class Secret(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`{env: NAME}` or `{file: PATH}`. It never holds the value, so no repr or copy of it can show one."""

    env: str | None = None
    file: Path | None = None

    def __post_init__(self) -> None:
        if (self.env is None) == (self.file is None):
            raise ValueError("a secret is either {env: NAME} or {file: PATH}")

    def reveal(self) -> str:
        """The value. Ask at each connection, so that a changed file takes effect."""
        if self.file:
            try:
                value = self.file.read_text(encoding="utf-8-sig").rstrip("\r\n")
            except OSError as error:
                raise UsageError(
                    f"the secret in {self.file} cannot be read: {error.strerror}. Check the path."
                ) from None
            except UnicodeError:
                raise UsageError(f"the secret in {self.file} is not UTF-8 text. Save it as that.") from None
        else:
            value = environment.named(self.env or "") or ""
        if not value:
            where = f"the file {self.file} is empty" if self.file else f"the environment variable {self.env} is not set"
            raise UsageError(f"{where}. Put the secret there.")
        return conceal(value)


def conceal(value: str) -> str:
    """Have `scrubbed` hide this from now on, such as the password inside a secret address."""
    if value:
        _revealed.update((value, quote(value, safe=""), quote_plus(value), repr(value)[1:-1]))
    return value


def scrubbed(text: str) -> str:
    """The text without any secret that this process has read."""
    for value in sorted(_revealed.copy(), key=len, reverse=True):
        text = text.replace(value, "***")
    return text


def is_unmistakable(secret: str) -> bool:
    """Whether data that holds it can only have it as that secret. `postgres` or `12345678` could be any value."""
    return len(secret) >= 16 or (len(secret) >= 10 and not secret.isalpha() and not secret.isdecimal())
