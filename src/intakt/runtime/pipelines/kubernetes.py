"""A Kubernetes CronJob for each pipeline, for those who let the cluster keep the schedules."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import yaml

from intakt.errors import UsageError
from intakt.runtime.pipelines.definition import Pipeline

NAME_CHARACTERS = 52  # Kubernetes adds 11 for each job
NEVER = "0 0 1 1 *"


def cron_jobs(pipelines: Sequence[Pipeline], image: str, secret: str, namespace: str | None) -> str:
    plain = [re.sub(r"[^a-z0-9]+", "-", f"intakt-{each.name}".lower()).strip("-") for each in pipelines]
    documents = []
    for pipeline, name in zip(pipelines, plain, strict=True):
        if plain.count(name) > 1 or len(name) > NAME_CHARACTERS:
            name = f"{name[: NAME_CHARACTERS - 9]}-{zlib.crc32(pipeline.name.encode()):08x}"
        metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
        metadata_and_spec = {"metadata": metadata, "spec": _spec(pipeline, image, secret)}
        documents.append({"apiVersion": "batch/v1", "kind": "CronJob", **metadata_and_spec})
    return yaml.safe_dump_all(documents, sort_keys=False)


def _spec(pipeline: Pipeline, image: str, secret: str) -> dict[str, Any]:
    """It has no deadline: a stalled run is cancelled only by a person."""
    container = {
        "name": "pipeline",
        "image": image,
        "command": ["intakt", "pipeline", "run", pipeline.name],
        "envFrom": [{"secretRef": {"name": secret}}],
    }
    schedule = pipeline.schedule
    return {
        "schedule": _portable(pipeline.name, schedule.cron) if schedule else NEVER,
        "timeZone": schedule.timezone if schedule else "UTC",
        "suspend": schedule is None,
        "concurrencyPolicy": "Forbid",
        "jobTemplate": {
            "spec": {"backoffLimit": 1, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
        },
    }


def _portable(name: str, cron: str) -> str:
    *fields, weekday = cron.split()
    if re.search("[LW]", fields[2].upper()) or re.search(r"[L#]|(?<!/)7", weekday.upper()):
        raise UsageError(
            f"Kubernetes cannot read the schedule {cron!r} of {name}: it knows no L, W or #, and Sunday only as 0. "
            "Write it without them."
        )
    return " ".join([*fields, weekday])
