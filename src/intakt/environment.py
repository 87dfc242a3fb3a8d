"""The environment variables that Intakt reads. No other module touches `os.environ`."""

import os
from typing import Literal

Variable = Literal[
    "AWS_EC2_METADATA_DISABLED",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "INTAKT_ARCHIVE_URL",
    "INTAKT_CONFIG",
    "INTAKT_CREDENTIAL_KEY",
    "INTAKT_DATABASE_URL",
    "INTAKT_DEBUG",
    "INTAKT_HOME",
    "INTAKT_IDLE_SECONDS",
    "INTAKT_INSTANCE_ID",
    "INTAKT_MANUAL_TRIGGERS",
    "INTAKT_MASK_KEY",
    "INTAKT_OIDC_CLIENT_ID",
    "INTAKT_OIDC_CLIENT_SECRET",
    "INTAKT_OIDC_ISSUER",
    "INTAKT_OIDC_SYNC_CLIENT_ID",
    "INTAKT_OIDC_SYNC_CLIENT_SECRET",
    "INTAKT_PROFILE",
    "INTAKT_PUBSUB_PROJECT",
    "INTAKT_REQUESTS_A_MINUTE",
    "INTAKT_SECRET_MANAGER_PROJECT",
    "INTAKT_SECRET_MANAGER_URL",
    "INTAKT_SERVER_URL",
    "INTAKT_UPLOAD_ENDPOINT_URL",
    "INTAKT_WEBHOOK_URL",
    "PUBSUB_EMULATOR_HOST",
]


def get(name: Variable) -> str | None:
    """One that is empty counts as not set."""
    return named(name)


def named(name: str) -> str | None:
    """One whose name a user has chosen, as for a secret."""
    return os.environ.get(name) or None


def set_default(name: str, value: str) -> None:
    """For a library that can be told in no other way."""
    os.environ.setdefault(name, value)


def forget_settings() -> None:
    """For the demo, which must not reach the user's own database."""
    for name in [name for name in os.environ if name.startswith("INTAKT_") and name != "INTAKT_DEBUG"]:
        del os.environ[name]


def for_other_programs() -> dict[str, str]:
    """Without Intakt's own settings, which hold its credentials."""
    return {name: value for name, value in os.environ.items() if not name.startswith("INTAKT_")}
