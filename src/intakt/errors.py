"""What can go wrong. A message names the thing, the cause and the next step."""

FORCE, RETRY, GIVE_UP = "force", "retry", "give-up"


class IntaktError(Exception):
    """Base of every error that Intakt raises on purpose."""

    retryable = False
    """Whether the same attempt can succeed later with nothing changed by a person."""


class UsageError(IntaktError):
    """The arguments or the configuration contradict themselves."""


class InputError(IntaktError):
    """The delivered bytes cannot be read as asked."""


class SchemaError(IntaktError):
    """The delivery or the request does not suit the dataset."""


class UnavailableError(IntaktError):
    """The database, the archive or the disk cannot do the work at present."""

    retryable = True


class MismatchError(UnavailableError):
    """The database and the archive are not one pair, so nothing may change until a person has made them one."""


class HeldError(IntaktError):
    """A guard stopped a delivery until a person answers."""

    def __init__(self, cause: str, remedies: dict[str, str]) -> None:
        """A remedy is FORCE, RETRY, GIVE_UP or `option=value`, with words that say when it is right."""
        super().__init__(cause)
        self.remedies = remedies


class LeaseLostError(IntaktError):
    """Another worker has taken the job over, so this one must not commit."""


class FastPathAborted(Exception):
    """A quicker way to a job's result turned out not to be sure, and wrote nothing. The usual way follows."""


class UnexpectedError(IntaktError):
    """A bug, in Intakt or in a plug-in."""

    def __init__(self, cause: BaseException) -> None:
        summary = str(cause).strip().split("\n")[0][:300]
        super().__init__(
            f"unexpected {type(cause).__name__}: {summary}. This is a bug in Intakt or a plug-in; "
            "set INTAKT_DEBUG=1 to see where, and report it."
        )


def missing_extra(needed_for: str, extra: str) -> UsageError:
    return UsageError(
        f"{needed_for} needs the extra `{extra}`. In Intakt's source folder, run: pip install '.[{extra}]'"
    )


class OutdatedError(IntaktError):
    """What a dataset was computed from is there no longer."""
