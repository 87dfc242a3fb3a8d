"""A vendor's own scheduled export. Only a file that is recognised by its header leaves the computer."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar

from intakt_sync.plugin import Cursor, Field, File, Finding, Run, SourceError, Strategy, UnknownVersionError

FILES_A_RUN = 100
QUIET_SECONDS = 10
"""A file that changed more lately than this may still be being written."""
MOST_WAITS = 12
HEAD_CHARACTERS, HEAD_LINES = 32 << 10, 50
SAMPLE_BYTES = 256 << 10
Stamp = list[int]


class _UnopenedError(SourceError):
    """It may be the export's own."""


class Export(Strategy):
    kind = "export"
    fields = (
        Field("folder", "Export folder", hint="Where the software's scheduled export saves its file."),
        Field("pattern", "File name", default="*.csv", hint="* stands for any text, such as a date."),
    )
    title: ClassVar[str]
    headers: ClassVar[Mapping[str, set[str]]]
    """For each version, the column names that show it."""
    unread: ClassVar[Mapping[str, set[str]]] = {}
    """Likewise for versions that are known to exist, and that only an organisation's own mapping can read."""

    def probe(self) -> Finding:
        if not (stamps := self._stamps()):
            raise SourceError(
                f"no file in {self._folder} is named {self.answers['pattern']}. Run the export once.", field="pattern"
            )
        version = [self._version(name) for name in stamps][-1]
        return Finding(version, f"Recognised {self.title} ({version}). The newest file is {list(stamps)[-1]}.")

    def sample(self) -> Run | None:
        """The first lines of the newest file."""
        for name in reversed(self._stamps()):
            with (self._folder / name).open("rb") as file:
                head = file.read(SAMPLE_BYTES) + file.readline(SAMPLE_BYTES)
                if len(head) % 2 and file.read(1) == b"\0":  # the other half of a line's end in UTF-16
                    head += b"\0"
            return Run([File(_as_csv(name), [head])], self._version(name), {})
        return None

    def extract(self, cursor: Cursor) -> Iterator[Run]:
        stamps = self._settled()
        sent = {name: stamp for name, stamp in stamps.items() if cursor.get(name) == stamp}
        runs: list[tuple[str, list[str]]] = []
        faults: list[SourceError] = []
        for name in (name for name in stamps if name not in sent):
            try:
                version = self._version(name)
            except _UnopenedError as fault:  # sent after newer ones, it would undo their corrections
                faults.append(fault)
                break
            except SourceError as fault:  # a stray file must not hold back the export's own
                faults.append(fault)
                continue
            if not runs or runs[-1][0] != version or len(runs[-1][1]) == FILES_A_RUN:
                runs.append((version, []))
            runs[-1][1].append(name)
        for version, names in runs:
            sent |= {name: stamps[name] for name in names}
            yield Run([File(_as_csv(name), self._content(name, stamps[name])) for name in names], version, sent)
        if faults:
            raise faults[-1]

    @property
    def _folder(self) -> Path:
        if not (folder := Path(self.answers["folder"].strip('"'))).is_absolute():  # Windows copies a path in quotes
            raise SourceError(f"{folder} is not a whole path. Give the folder from its drive or root.", field="folder")
        return folder

    def _stamps(self) -> dict[str, Stamp]:
        """Oldest first. An empty file is an export with nothing to say, or one that has only begun."""
        pattern = self.answers["pattern"].lower()
        try:
            paths = [path for path in self._folder.iterdir() if fnmatchcase(path.name.lower(), pattern)]
            stamps = {path.name: _stamp(path.stat()) for path in paths if path.is_file()}
        except OSError as error:
            raise SourceError(
                f"cannot read {error.filename} ({error.strerror}). Check the folder.", field="folder"
            ) from None
        return {name: stamps[name] for name in sorted(stamps, key=lambda name: (stamps[name], name)) if stamps[name][1]}

    def _settled(self) -> dict[str, Stamp]:
        for _ in range(MOST_WAITS):
            stamps = self._stamps()
            ages = (time.time() - modified / 1e9 for modified, _ in stamps.values())
            if not (waits := [QUIET_SECONDS - age for age in ages if abs(age) < QUIET_SECONDS]):
                break
            time.sleep(max(waits))
        return stamps

    def _version(self, name: str) -> str:
        try:
            with (self._folder / name).open(encoding=self.answers.get("encoding") or "utf-8", errors="replace") as file:
                lines = file.read(HEAD_CHARACTERS).removeprefix("\ufeff").split("\n")[:HEAD_LINES]
        except OSError as error:
            raise _UnopenedError(f"cannot open {name} ({error.strerror}), and newer files wait. Close it.") from None
        except (LookupError, UnicodeError):
            advice = "Leave the encoding empty for UTF-8, or give one such as cp1252 or utf-16."
            raise SourceError(f"cannot read {name} in that encoding. {advice}", field="encoding") from None
        columns = ", ".join(sorted(next(iter(self.headers.values()))))
        for line in lines:
            cells = {" ".join(cell.strip('" ').lower().split()) for cell in re.split(r"[,;\t|]", line)}
            for version, signs in {**self.headers, **self.unread}.items():
                if signs <= cells and version in self.unread and version not in self.versions_read:
                    cause = f"{name} is {self.title} in the layout {version}, which nothing reads."
                    raise UnknownVersionError(f"{cause} Export it with the columns {columns}.", version)
                if signs <= cells:
                    return version
        raise SourceError(
            f"{name} is not {self.title}, a CSV file with the columns {columns}, so it is not sent. Check the export "
            "and its encoding, or move the file away, or narrow the file name."
        )

    def _content(self, name: str, stamp: Stamp) -> Iterator[bytes]:
        """It is read twice, since a copy over it can keep its size and date."""
        with (self._folder / name).open("rb", buffering=0) as file:
            digest = hashlib.sha256()
            while chunk := file.read(1 << 20):
                digest.update(chunk)
                yield chunk
            file.seek(0)
            if (
                _stamp(os.fstat(file.fileno())) != stamp
                or hashlib.file_digest(file, "sha256").digest() != digest.digest()
            ):
                raise SourceError(f"{name} is still being written. It will be read again.")


class DelproReport(Export):
    title = "DelPro's report of robot milkings"
    headers: ClassVar = {"robot-en": {"animal number", "begin time", "yield"}}
    unread: ClassVar = {"robot-sv": {"djurnr", "starttid"}}


class DairycompEvents(Export):
    title = "DairyComp's EVENTS export"
    headers: ClassVar = {"events": {"id", "bdat", "event", "date"}}
    unread: ClassVar = {"events-without-bdat": {"id", "event", "date", "remark"}}


def _stamp(status: os.stat_result) -> Stamp:
    return [status.st_mtime_ns, status.st_size]


def _as_csv(name: str) -> str:
    return name if name.lower().endswith(".csv") else f"{name}.csv"
