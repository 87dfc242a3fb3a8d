"""`intakt forget`, and the two changes of schema that reach into the archive."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from intakt.api.client import Intakt
from intakt.api.privacy import RemnantsError
from intakt.cli.command import Commands, add_command, confirm
from intakt.cli.output import print_json, print_table, say
from intakt.errors import UsageError

NAMED_FILES = 10


def register(commands: Commands) -> None:
    parser = add_command(commands, "forget", forget)
    parser.add_argument("dataset", nargs="?", metavar="DATASET", help="the one that has the subject's own record")
    parser.add_argument(
        "named",
        nargs="*",
        metavar="COLUMN=VALUE",
        help="different columns name one subject together; one column, repeated, names several",
    )
    parser.add_argument("--from-file", nargs=2, metavar=("COLUMN", "FILE"), help="a subject for each line's value")
    parser.add_argument("--tenant", help="needed if the dataset has several")
    parser.add_argument(
        "--remove-unreadable", action="store_true", help="also remove the unreadable files and rows that may hold them"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--dry-run", action="store_true", help="only show what would go")
    add("--lift", action="store_true", help="let later deliveries bring a forgotten subject again")
    add("--requests", action="store_true", help="list the record of every request")
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def forget(intakt: Intakt, arguments: argparse.Namespace) -> int | None:
    """Take a person out of tables, history and archive, and keep them out."""
    if arguments.requests:
        requests = intakt.forget_requests()
        rows = (vars(each) | {"columns": ",".join(each.columns)} for each in requests)
        print_json(requests) if arguments.json else print_table(rows, "Nobody has been forgotten.")
        return None
    if not arguments.dataset:
        raise UsageError("name the dataset and the subject: `intakt forget DATASET COLUMN=VALUE`.")
    subjects = _subjects(arguments)
    if arguments.lift:
        confirm(
            f"Later deliveries to {arguments.dataset} will bring them again. Nothing that is gone returns.",
            yes=arguments.yes,
        )
        intakt.lift_forgetting(arguments.dataset, subjects, tenant=arguments.tenant)
        say("Lifted.")
        return None
    how: dict[str, Any] = {"tenant": arguments.tenant, "remove_unreadable": arguments.remove_unreadable}
    on_wait = partial(say, "Waiting for its running loads and writes to end.")
    return _run(partial(intakt.forget, arguments.dataset, subjects, on_wait=on_wait, **how), _forgotten, arguments)


def apply_masks(intakt: Intakt, arguments: argparse.Namespace) -> int | None:
    def account(report: Any, tense: str) -> Iterator[str]:
        yield f"{', '.join(report.columns)} {tense} masked in every revision, and in {report.files:,} raw files."
        yield from (f"  {name} cannot be read, so all of it {tense} removed" for name in report.unreadable)

    return _run(partial(intakt.apply_masks, arguments.dataset), account, arguments)


def drop_with_files(intakt: Intakt, arguments: argparse.Namespace) -> int | None:
    def account(report: Any, tense: str) -> Iterator[str]:
        yield f"{report.dataset} {tense} dropped, with its history and what {report.files:,} raw files hold for it."

    return _run(partial(intakt.drop_with_files, arguments.dataset), account, arguments)


def _subjects(arguments: argparse.Namespace) -> list[dict[str, str]]:
    if not all("=" in word for word in arguments.named):
        raise UsageError("name the subject as COLUMN=VALUE, like id=7.")
    pairs = [word.split("=", 1) for word in arguments.named]
    if arguments.from_file:
        column, path = arguments.from_file
        try:
            pairs += [
                [column, line] for line in Path(path).read_text(encoding="utf-8-sig").splitlines() if line.strip()
            ]
        except (OSError, UnicodeDecodeError):
            raise UsageError(f"{path} cannot be read as UTF-8 text. Check the path, and how it is saved.") from None
    columns = {column for column, _ in pairs}
    if len(columns) == len(pairs) and not arguments.from_file:
        return [dict(pairs)]
    if len(columns) > 1:
        raise UsageError("several subjects are named by one column each. Use the same for all, or forget them in turn.")
    return [dict([pair]) for pair in pairs]


def _run(
    act: Callable[..., Any], account: Callable[[Any, str], Iterator[str]], arguments: argparse.Namespace
) -> int | None:
    def lines(report: Any, tense: str) -> list[str]:
        notes = [*(f"  in doubt: {each}" for each in report.doubts), *(f"  note: {each}" for each in report.notices)]
        return [*account(report, tense), *notes]

    is_dry_run = getattr(arguments, "dry_run", False)
    if not (arguments.yes or is_dry_run):
        confirm("\n".join([*lines(act(dry_run=True), "will be"), "This cannot be undone."]), yes=False)
    try:
        report = act(dry_run=is_dry_run)
    except RemnantsError as error:
        report = error.report
    if arguments.json:
        print_json([report])
    for line in lines(report, "would be" if is_dry_run else "now"):
        say(line)
    if report.doubts and not is_dry_run:
        say("intakt: all else is done, but values may be left where the lines `in doubt` say.")
        return 1
    return None


def _forgotten(report: Any, tense: str) -> Iterator[str]:
    who = "1 subject" if report.subjects == 1 else f"{report.subjects:,} subjects"
    yield f"{who} of {report.dataset} {tense} forgotten, in past reads too, and kept out of later deliveries."
    if not (report.datasets or report.files):
        yield "  nothing of them is stored; check the values"
    yield from (
        f"  {each.dataset}: {each.records:,} current of {each.revisions:,} revision{'s' * (each.revisions != 1)}"
        for each in report.datasets
    )
    if report.derived:
        yield f"  computed anew at every write: {', '.join(report.derived)}"
    if report.files:
        more = f" and {len(report.files) - NAMED_FILES:,} more" * (len(report.files) > NAMED_FILES)
        yield f"  {report.rows:,} rows of raw files: {', '.join(report.files[:NAMED_FILES])}{more}"
