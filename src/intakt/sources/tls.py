"""The TLS settings that all sources share."""

import ssl
from pathlib import Path

from msgspec import Struct

from intakt.errors import UsageError
from intakt.secret_values import Secret


class Tls(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`tls: true` stands for none of these: the server is then checked against the system's authorities."""

    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_password: Secret | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise UsageError(f"`ca_file` {self.ca_file} cannot be used: {error.strerror}. Give a PEM file.") from None
        if self.cert_file:
            try:
                # With no password at all, OpenSSL would ask for one at the terminal.
                password = self.key_password.reveal() if self.key_password else ""
                context.load_cert_chain(self.cert_file, self.key_file, password)
            except OSError as error:
                raise UsageError(
                    f"`cert_file` {self.cert_file} and its key cannot be used: {error.strerror}. "
                    "Check both PEM files, and `key_password`."
                ) from None
        return context
