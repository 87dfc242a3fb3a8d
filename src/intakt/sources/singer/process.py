"""A running tap. Its files have no name on disk, so no crash leaves a secret behind."""

import logging
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread

from intakt import environment, limits
from intakt.errors import InputError, UsageError
from intakt.exact_json import to_json
from intakt.secret_values import scrubbed
from intakt.sources.singer.secrets import Secrets
from intakt.sources.singer.settings import SingerSettings

log = logging.getLogger("intakt.singer")
QUOTED_LINES = 4
STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class TapError(InputError):
    pass


class Tap:
    """Many taps exit with 0 when they are told to stop. So such signals are kept from it, and it is killed for them."""

    def __init__(self, source: SingerSettings, secrets: Secrets, flags: list[str], files: dict[str, bytes]) -> None:
        self._source, self.name = source, Path(source.command[0]).name
        self._said: deque[str] = deque(maxlen=QUOTED_LINES)
        self._rest, self._heard_at, self._was_stopped = bytearray(), time.monotonic(), False
        self.has_ended = False
        with ExitStack() as opened:
            arguments, descriptors = [*source.command, *flags], []
            for flag, content in {"--config": to_json(secrets.config), **files}.items():
                file = opened.enter_context(tempfile.TemporaryFile())
                file.write(content)
                file.seek(0)
                arguments += [flag, f"/dev/fd/{file.fileno()}"]
                descriptors.append(file.fileno())
            self._process = self._started(arguments, descriptors, secrets.env)
        self._listener = Thread(target=self._listen, daemon=True)
        self._listener.start()

    def lines(self, seconds: float) -> list[bytes]:
        """Those that it has written. Call `check` once it `has_ended`."""
        assert self._process.stdout
        if self._is_told_to_stop():
            self._was_stopped = True
            self._kill()
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            if time.monotonic() - self._heard_at > self._source.timeout_seconds:
                raise self._failure(f"was silent for {self._source.timeout_seconds:g} s", "Raise `timeout_seconds`")
            return []
        chunk, self._heard_at = os.read(self._process.stdout.fileno(), limits.MIB), time.monotonic()
        self._rest += chunk
        if len(self._rest) > 2 * limits.RECORD_BYTES:
            raise self._failure("wrote a line that is too long for a record", "Check the command")
        if not chunk:
            self.has_ended = True
            return [bytes(self._rest)] if self._process.wait() == 0 and self._rest.strip() else []
        if b"\n" not in chunk:
            return []
        *lines, rest = bytes(self._rest).split(b"\n")
        self._rest = bytearray(rest)
        return lines

    def check(self) -> None:
        """Raise unless it ran to its end."""
        self._listener.join(5)
        if self._was_stopped:
            raise self._failure("was stopped by a signal", "Run it again")
        if status := self._process.wait():
            raise self._failure(f"ended with status {status}", "Check its `config`")

    @property
    def last_words(self) -> str:
        return " | ".join(self._said)

    def close(self) -> None:
        self._kill()
        self._process.wait()
        assert self._process.stdout
        self._process.stdout.close()

    def _started(self, arguments: list[str], descriptors: list[int], env: dict[str, str]) -> subprocess.Popen[bytes]:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
        try:
            return subprocess.Popen(
                arguments,
                cwd=self._source.working_folder,
                env=environment.for_other_programs() | env,
                pass_fds=descriptors,
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            raise UsageError(
                f"the tap {arguments[0]} cannot be started: {error.strerror}. Install it, and give its path and each "
                "argument as an item of `command`."
            ) from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _is_told_to_stop(self) -> bool:
        """Only Linux shows that. Elsewhere the tap runs on to its end."""
        with suppress(OSError):
            status = Path(f"/proc/{self._process.pid}/status").read_text() if self._process.poll() is None else ""
            waiting = [int(mask, 16) for mask in re.findall(r"(?:Shd|Sig)Pnd:\s*(\w+)", status)]
            return any(mask >> (number - 1) & 1 for mask in waiting for number in STOPS)
        return False

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _listen(self) -> None:
        assert self._process.stderr
        with self._process.stderr as said:
            for line in said:
                if text := scrubbed(line.decode(errors="replace")).strip()[:300]:
                    self._heard_at = time.monotonic()
                    self._said.append(text)
                    log.debug("%s: %s", self.name, text)

    def _failure(self, what: str, advice: str) -> TapError:
        return TapError(f"the tap {self.name} {what}. {advice}." + f" It said: {self.last_words}" * bool(self._said))
