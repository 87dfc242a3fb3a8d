"""Reads a file over SFTP with many requests under way, so that a far server is not slow.

paramiko's own read-ahead has a thread that outlives a broken download, and then polls for ever or prints a traceback.
"""

from collections import deque
from collections.abc import Generator
from itertools import count
from typing import Any

import paramiko
from paramiko.sftp import CMD_DATA, CMD_READ, CMD_STATUS, int64

REQUEST_BYTES = 32_768  # the most that every server must allow
REQUESTS_UNDER_WAY = 64


class Download:
    def __init__(self, session: Any, handle: bytes) -> None:
        self._session, self._handle = session, handle
        self._answers: dict[int, tuple[int, Any]] = {}

    def chunks(self) -> Generator[bytes, None, None]:
        requests: deque[tuple[int, int, int]] = deque()  # the number, offset and size of each, in the file's order
        offsets = count(0, REQUEST_BYTES)
        window = 1  # it grows with each full answer, so a small file costs few requests
        while True:
            while len(requests) < window:
                requests.append(self._request(next(offsets), REQUEST_BYTES))
            number, offset, size = requests.popleft()
            if not (data := self._answer(number)):
                return
            if len(data) < size:  # a server may send less than was asked, anywhere in the file
                requests.appendleft(self._request(offset + len(data), size - len(data)))
            else:
                window = min(window + 1, REQUESTS_UNDER_WAY)
            yield data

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
