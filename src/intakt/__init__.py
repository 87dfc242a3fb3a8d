"""Loads data into PostgreSQL exactly once, with history and the origin of every value.

The names here and in `intakt.plugin` are the public surface. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from intakt.errors import InputError, IntaktError, SchemaError, UnavailableError, UsageError

if TYPE_CHECKING:
    from intakt.api.amendments import ReplayError
    from intakt.api.client import Intakt
    from intakt.api.privacy import RemnantsError
    from intakt.api.report import LoadError, LoadReport
    from intakt.runtime.pipelines.report import PipelineError

__all__ = [
    "InputError",
    "Intakt",
    "IntaktError",
    "LoadError",
    "LoadReport",
    "PipelineError",
    "RemnantsError",
    "ReplayError",
    "SchemaError",
    "UnavailableError",
    "UsageError",
]

# Imported on first use, so that a process which needs one small module does not pay for them all.
_HOMES = {
    "Intakt": "intakt.api.client",
    "LoadError": "intakt.api.report",
    "LoadReport": "intakt.api.report",
    "PipelineError": "intakt.runtime.pipelines.report",
    "RemnantsError": "intakt.api.privacy",
    "ReplayError": "intakt.api.amendments",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'intakt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
