"""Makes a source's reader of a puller, so that its pages come as parcels."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import IO

from intakt.db.failures import translate_errors
from intakt.errors import IntaktError, UnexpectedError
from intakt.sources.base import File, Move, Parcel, Reader
from intakt.sources.vendors.base import Page, Puller, Reply
from intakt.sources.vendors.client import HaltedError, VendorClient

PAGES_A_PARCEL, PAGES_A_PULL = 1000, 100_000
TELLING_CHARACTERS = 16  # a shorter secret could stand in a page by chance


@dataclass(frozen=True, repr=False)
class _Pull:
    options: Mapping[str, str]
    credential: Mapping[str, str]
    cursors: Mapping[str, str]
    request: Callable[..., Reply]


class VendorReader(Reader):
    """One pull. The pages that came before a failure are still given, in a parcel that has it as its problem."""

    def __init__(
        self,
        puller: Puller,
        options: Mapping[str, str],
        credential: Mapping[str, str],
        cursors: Mapping[str, str],
        halt: Event,
    ) -> None:
        self.failure: IntaktError | None = None
        self._client, self._folder = VendorClient(puller, halt), tempfile.TemporaryDirectory(prefix="intakt-pull-")
        self._cursors = dict[str, str | None](cursors)
        secret = [field.name for field in puller.credential_fields() if field.secret]
        self._secrets = [credential[name] for name in secret if name in credential]
        self._pages = self._checked(puller, _Pull(options, credential, dict(cursors), self._client.request))

    def read(self) -> Parcel:
        files: list[File] = []
        moved: dict[str, str | None] = {}
        drained, problems = False, []
        try:
            with translate_errors():
                for page in self._pages:
                    if page.content is not None:
                        (path := Path(self._folder.name, str(len(files)))).write_bytes(page.content)
                        files.append(File(page.name, partial(_opened, path)))
                    moved |= page.cursors
                    if len(files) == PAGES_A_PARCEL:
                        break
                else:
                    drained = True
        except HaltedError:
            pass
        except Exception as error:
            self.failure = error if isinstance(error, IntaktError) else UnexpectedError(error)
            problems.append(self._without_secrets(str(self.failure)))
        moves = {name: Move(self._cursors.get(name), after) for name, after in moved.items()}
        return Parcel(files=files, cursors=moves, drained=drained, problems=problems)

    def acknowledge(self, parcel: Parcel) -> None:
        self._cursors |= {name: move.after for name, move in parcel.cursors.items()}

    def close(self) -> None:
        self._client.close()
        self._folder.cleanup()

    def _checked(self, puller: Puller, pull: _Pull) -> Iterator[Page]:
        for count, page in enumerate(puller.pull(pull)):
            if count == PAGES_A_PULL:
                raise IntaktError(f"the vendor's pages did not end after {count:,}. Tell the vendor.")
            if any(
                len(each) >= TELLING_CHARACTERS and each.encode() in (page.content or b"") for each in self._secrets
            ):
                raise IntaktError("a page of the vendor's repeats the credential, so it was not kept. Tell the vendor.")
            yield page

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")
