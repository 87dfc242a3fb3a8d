"""What the brokers' settings and complaints share."""

import re
import ssl
from typing import Annotated

from msgspec import Meta

from intakt.errors import IntaktError, UnavailableError, UsageError
from intakt.secret_values import Secret
from intakt.sources.base import Source
from intakt.sources.tls import Tls

ANSWER_SECONDS = 15

Port = Annotated[int, Meta(ge=1, le=65535)]


class Broker(Source, frozen=True, kw_only=True):
    gives_messages = True

    user: str | None = None
    password: Secret | None = None
    tls: Tls | None = None

    def __post_init__(self) -> None:
        if self.password and not self.user:
            raise ValueError("`password` needs `user`")

    def remarks(self) -> list[str]:
        return ["the connection is not encrypted; `tls: true` would protect it"] if self.user and not self.tls else []


def check_host(host: str) -> None:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|([0-9a-fA-F]*:){2,7}[0-9a-fA-F.]*", host):
        raise ValueError("`host` is a name or an address and no more; `port`, `user` and `tls` are settings beside it")


def refused_login(broker: str) -> UsageError:
    return UsageError(f"{broker} refused the log-in. Check `user` and `password`.")


def untrusted(broker: str, why: str) -> UsageError:
    return UsageError(
        f"the certificate of {broker} is not trusted: {why.rstrip('.')}. "
        "Give its authority as `tls: {ca_file: ...}`, and call the broker by a name that the certificate has."
    )


def unreachable(broker: str, cause: BaseException | str) -> IntaktError:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return untrusted(broker, cause.verify_message)
    why = getattr(cause, "strerror", None) or str(cause) or repr(cause)
    return UnavailableError(
        f"cannot reach {broker}: {why.rstrip('.')}. Check that it runs, the address, and that `tls` suits that port."
    )
