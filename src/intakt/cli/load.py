"""`intakt load`."""

import argparse
import ctypes
import gc
import sys

from intakt import environment
from intakt.api.load_api import LoadApi
from intakt.api.report import LoadError, LoadReport
from intakt.cli.command import Commands, add_command
from intakt.cli.options import add_reading_options, reading_options
from intakt.cli.output import ProgressLine, as_json, inert, say, skip_line, tell
from intakt.errors import IntaktError, UsageError
from intakt.schema.names import storable

SKIP_LINES = 10
M_ARENA_MAX = -8
COUNTS = ("new", "changed", "unchanged", "superseded", "skipped", "removed", "skipped_values")


def register(commands: Commands) -> None:
    parser = add_command(commands, "load", load)
    parser.set_defaults(client=LoadApi)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a path, a glob, or an https:// or s3:// address; - is standard input")
    add("--into", metavar="DATASET", help="the dataset, made if it is new")
    add("--key", metavar="COL,COL", help="the columns that identify a record; the dataset remembers them")
    add("--mode", choices=["append", "upsert", "snapshot"], help="by default the dataset's, or upsert with a key")
    add("--version-column", metavar="COL", help="a column by which an older row never replaces a newer one")
    add("--adapter", metavar="NAME", help="a plug-in that turns rows into the records of its own datasets")
    add("--tenant", metavar="NAME", help="whose data it is; a dataset first loaded with this is shared by tenants")
    add("--feed", metavar="NAME", help="the feed; by default the one named after the dataset")
    add("--name", help="the delivery's name; by default the file's whole path")
    add("--together", action="store_true", help="take all the files as one write, such as the parts of a snapshot")
    add("--dry-run", action="store_true", help="show what would change, and store nothing")
    add("--strict", action="store_true", help="refuse a file that has any skip")
    add("--force", action="store_true", help="write a delivery that a guard would hold")
    add("--queue", action="store_true", help="archive the files, and leave their jobs to `intakt worker`")
    add_reading_options(parser)


def load(intakt: LoadApi, arguments: argparse.Namespace) -> int:
    """Load files into a dataset."""
    _spare_the_allocators()
    progress, shown = ProgressLine(), []

    def show(report: LoadReport) -> None:
        progress.clear()
        shown.append(report.file)
        _show(report, arguments)

    names = ("into", "key", "mode", "adapter", "tenant", "feed", "name", "together", "dry_run", "strict", "force")
    try:
        intakt.load(
            arguments.files,
            **{name: getattr(arguments, name) for name in names},
            queue=arguments.queue,
            version=arguments.version_column,
            options=reading_options(arguments),
            on_progress=progress,
            on_report=show,
        )
    except LoadError:
        return 1
    except IntaktError as error:
        if arguments.json and not isinstance(error, UsageError):
            for file in map(storable, arguments.files):
                if file not in shown:
                    tell(_as_json(LoadReport(file=file, status="failed", error=str(error))), sys.stdout)
        raise
    finally:
        progress.clear()
    return 0


def _spare_the_allocators() -> None:
    """A large load would keep giving memory back and asking for it again, and looking for garbage."""
    bytes(31 << 20)  # once it has freed a block this large, glibc keeps smaller ones for reuse
    # With one arena each, what a thread frees serves the next one. polars reads its setting when it is imported.
    environment.set_default("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:5000")
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(M_ARENA_MAX, 1)
    gc.set_threshold(50_000)


def _show(report: LoadReport, arguments: argparse.Namespace) -> None:
    if arguments.json:
        tell(_as_json(report), sys.stdout)
    elif not report.error:
        tell(inert(f"{report.file}: {_summary(report, arguments.dry_run)}"), sys.stdout)
    for line in report.reading:
        say(f"  {line}")
    for notice in report.notices:
        say(f"  note: {notice}")
    for skip in report.skips[:SKIP_LINES]:
        say(f"  {skip_line(skip)}")
    if len(report.skips) > SKIP_LINES:
        say(f"  and {sum(skip.count for skip in report.skips[SKIP_LINES:]):,} more skips")
    if report.error:
        say(f"intakt: {report.file} {'is held' if report.status == 'held' else 'failed'}: {report.error}")
    elif report.skips and not arguments.dry_run:
        say(f"  `intakt skips {report.skips[0].dataset}` lists each")


def _as_json(report: LoadReport) -> str:
    return as_json({"file": report.file, "status": report.status, "write": report.write} | vars(report))


def _summary(report: LoadReport, dry_run: bool) -> str:
    if report.status == "duplicate":
        return "duplicate, nothing to do"
    if report.status == "queued":
        return f"queued as job {report.job}"
    what = "unchanged" if report.status == "unchanged" else "would be written" if dry_run else f"write {report.write}"
    counts = [f"{getattr(report, name):,} {name.replace('_', ' ')}" for name in COUNTS if getattr(report, name)]
    return f"{what}, {report.read:,} read" + (f": {', '.join(counts)}" if counts else "")
