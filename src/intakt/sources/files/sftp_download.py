"""Reads a file over SFTP with many requests under way, so that a far server is not slow.

paramiko's own read-ahead has a thread that outlives a broken download, and then polls for ever or prints a traceback.
"""

import io
from collections import deque
from typing import IO, Any

import paramiko
from paramiko.sftp import CMD_DATA, CMD_READ, CMD_STATUS, int64

REQUEST_BYTES = 32_768  # the most that every server must allow
REQUESTS_UNDER_WAY = 64


def download(session: Any, handle: bytes) -> IO[bytes]:
    return io.BufferedReader(_Download(session, handle))


class _Download(io.RawIOBase):
    def __init__(self, session: Any, handle: bytes) -> None:
        self._session, self._handle = session, handle
        self._requests: deque[tuple[int, int, int]] = deque()
        """The number, offset and size of each, in the file's order."""
        self._answers: dict[int, tuple[int, Any]] = {}
        self._next_offset, self._unread = 0, io.BytesIO()
        self._window = 1  # it grows with each full answer, so a small file costs few requests

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._unread.readinto(buffer):
            return count
        self._unread = io.BytesIO(self._next_piece())
        return self._unread.readinto(buffer)

    def _next_piece(self) -> bytes:
        while len(self._requests) < self._window:
            self._requests.append(self._request(self._next_offset, REQUEST_BYTES))
            self._next_offset += REQUEST_BYTES
        number, offset, size = self._requests.popleft()
        data = self._answer(number)
        if len(data) < size:  # a server may send less than was asked, anywhere in the file
            self._requests.appendleft(self._request(offset + len(data), size - len(data)))
        else:
            self._window = min(self._window + 1, REQUESTS_UNDER_WAY)
        return data

    def _request(self, offset: int, size: int) -> tuple[int, int, int]:
        return self._session._async_request(self, CMD_READ, self._handle, int64(offset), size), offset, size

    def _answer(self, number: int) -> bytes:
        """Empty at the end of the file."""
        while number not in self._answers:
            self._session._read_response()
        kind, message = self._answers.pop(number)
        if kind == CMD_DATA and (data := message.get_binary()):
            return bytes(data)
        if kind == CMD_STATUS:
            try:
                self._session._convert_status(message)
            except EOFError:
                return b""
        raise paramiko.SFTPError("it answered a read with no data")

    def _async_response(self, kind: int, message: Any, number: int) -> None:
        """paramiko calls this with each answer, in any order."""
        self._answers[number] = kind, message
