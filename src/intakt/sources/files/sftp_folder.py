"""Lists and reads the files of a folder on an SFTP server."""

import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import paramiko
from paramiko.sftp import CMD_CLOSE, CMD_OPENDIR, CMD_READDIR

from intakt.archive.archive import stream_of
from intakt.errors import UnavailableError
from intakt.schema.names import storable
from intakt.sources.files import sftp_connection
from intakt.sources.files.patterns import Choice
from intakt.sources.files.scan import FileStore, Listing
from intakt.sources.files.sftp_download import Download
from intakt.sources.files.sftp_settings import SftpSettings


class SftpFolder(FileStore):
    def __init__(self, settings: SftpSettings) -> None:
        self._settings, self._choice = settings, Choice(settings)
        self._client, self._session = sftp_connection.connect(settings)

    def listing(self, cursors: dict[str, str]) -> Listing:
        if self._is_broken():  # servers end idle sessions
            self.close()
            self._client, self._session = sftp_connection.connect(self._settings)
        found = Listing({}, [], {})
        try:
            with self._failures():
                self._walk((), [self._session.normalize(self._path(""))], cursors, found)
        except OSError as error:
            raise UnavailableError(
                f"the folder {self._settings.path} of {sftp_connection.name_of(self._settings)} cannot be read: "
                f"{error.strerror}. Check `path`."
            ) from None
        return found

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        with self._failures(), self._session.open(self._path(name), "rb") as file:
            yield stream_of(Download(self._session, file.handle).chunks())

    def stamp(self, name: str) -> str:
        with self._failures():
            return _stamp(self._session.stat(self._path(name)))

    def are_stamps_sure(self) -> bool:
        """SFTP tells no time of change, and an upload may keep a file's size and its time of modification."""
        return not self._settings.reread

    def modified(self, stamp: str) -> float:
        return int(stamp.split()[1]) / 1e9

    def close(self) -> None:
        self._client.close()

    def _walk(self, folder: tuple[str, ...], above: list[str], cursors: dict[str, str], found: Listing) -> None:
        for entry, status in self._entries("/".join(folder)):
            path = (*folder, entry)
            try:
                with self._failures():
                    self._visit(path, status, above, cursors, found)
            except FileNotFoundError:
                continue  # it was moved or deleted just now
            except OSError as error:
                name = storable("/".join(path))
                found.problems.append(f"{name} cannot be read: {error.strerror}. Mend that, or `ignore` it.")

    def _visit(
        self, path: tuple[str, ...], status: Any, above: list[str], cursors: dict[str, str], found: Listing
    ) -> None:
        name, real = "/".join(path), posixpath.join(above[-1], path[-1])
        if not (self._choice.enters(path) or self._choice.takes(path) or stat.S_ISREG(status.st_mode or 0)):
            return
        if is_link := stat.S_ISLNK(status.st_mode or 0):
            status = self._session.stat(self._path(name))
        if stat.S_ISDIR(status.st_mode or 0):
            real = self._session.normalize(self._path(name)) if is_link else real
            if self._choice.enters(path) and real not in above:  # a link may lead back up
                self._walk(path, [*above, real], cursors, found)
            return
        is_file, modified = stat.S_IFMT(status.st_mode or 0) in (stat.S_IFREG, 0), (status.st_mtime or 0) * 10**9
        if (
            is_file
            and status.st_size
            and (self._choice.takes(path) or self._choice.follows(path, cursors, lambda: modified))
        ):
            found.stamps[name] = _stamp(status)

    def _entries(self, folder: str) -> list[tuple[str, Any]]:
        """paramiko's own listing ends at the first name that is not UTF-8."""
        entries, request = [], self._session._request
        handle = request(CMD_OPENDIR, self._path(folder))[1].get_binary()
        with suppress(EOFError):
            while reply := request(CMD_READDIR, handle)[1]:
                for _ in range(reply.get_int()):
                    name, _long_name = reply.get_binary().decode(errors="surrogateescape"), reply.get_binary()
                    entries.append((name, paramiko.SFTPAttributes._from_msg(reply)))
        request(CMD_CLOSE, handle)
        return [(name, status) for name, status in entries if name not in (".", "..") and "/" not in name]

    def _path(self, name: str) -> bytes:
        return posixpath.join(self._settings.path, name).encode(errors="surrogateescape")

    def _is_broken(self) -> bool:
        channel = self._session.get_channel()
        return bool(channel.closed or not channel.get_transport().is_active())

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """An OSError stays one only where it concerns a single file."""
        try:
            yield
        except (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError) as error:
            if not isinstance(error, OSError) or isinstance(error, TimeoutError) or self._is_broken():
                raise sftp_connection.unreachable(self._settings, error) from None
            error.strerror = error.strerror or str(error)
            raise


def _stamp(status: Any) -> str:
    return f"{status.st_size} {(status.st_mtime or 0) * 10**9}"
