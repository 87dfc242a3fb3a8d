"""Words a job's remedies for whoever reads them: flags for the person who ran a load, and commands for a feed."""

import re

from intakt.errors import RETRY, HeldError, IntaktError
from intakt.queue.jobs import Job
from intakt.schema.options import Options

_OPTIONS = "|".join(name.replace("_", "-") for name in Options.__struct_fields__)
_FLAG = re.compile(rf"(?<!\S)--({_OPTIONS})(?![\w-])(?: ([.,]|[0-9]+|dmy|mdy|ymd|utf-16-le|json|xml|zip)(?![\w-]))?")


def message_for(job: Job, error: IntaktError) -> str:
    if isinstance(error, HeldError):
        return " ".join([str(error), *(f"{purpose}, {_action(job, how)}." for how, purpose in error.remedies.items())])
    if job.attended or not _FLAG.search(str(error)):
        return str(error)
    cause = _FLAG.sub(lambda flag: f"`{flag[1].replace('-', '_')}{f'={flag[2]}' * bool(flag[2])}`", str(error))
    return f"{cause.removesuffix('.')}. To give an option, run `intakt jobs retry {job.id} --option NAME=VALUE`."


def _action(job: Job, how: str) -> str:
    if not job.attended:
        return f"run `intakt jobs retry {job.id} --option {how}`" if "=" in how else f"run `intakt jobs {how} {job.id}`"
    again = "run the pipeline again" if job.instructions.is_pipeline else "load it again"
    option, _, value = how.partition("=")
    return again if how == RETRY else f"{again} with --{option.replace('_', '-')} {value}".rstrip()
