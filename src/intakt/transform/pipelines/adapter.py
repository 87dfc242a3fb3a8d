"""Marks a job as a pipeline's. Its deliveries are taken as a set, and its steps take the place of adapting."""

from typing import NoReturn

from intakt.adapters.base import Adapter
from intakt.errors import UsageError


class PipelineJob(Adapter):
    version = "1"
    together = True

    def datasets(self, into: object, options: object) -> NoReturn:
        raise UsageError("a pipeline fetches its own files. Use `intakt pipeline run NAME`.")

    adapt = datasets  # type: ignore[assignment]
