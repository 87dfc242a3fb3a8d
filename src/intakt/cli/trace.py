"""`intakt history` and `why`."""

import argparse
from pathlib import PurePath

from intakt.api.client import Intakt
from intakt.api.provenance import Provenance
from intakt.api.types import Revision
from intakt.cli.command import Commands, add_command
from intakt.cli.output import cell, inert, pairs, print_json, print_table
from intakt.cli.read import AT


def register(commands: Commands) -> None:
    for name, handler in (("history", history), ("why", why)):
        parser = add_command(commands, name, handler)
        parser.add_argument("dataset", metavar="DATASET")
        parser.add_argument("record", nargs="+", metavar="KEY", help="the key's values in order, or COLUMN=VALUE pairs")
        parser.add_argument("--tenant", metavar="NAME", help="only this tenant's record")
    parser.add_argument("--column", metavar="COL", help="find where this column first got its value")
    parser.add_argument("--at", metavar="WRITE", help=f"as of {AT}")


def history(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Show every revision of a record."""
    revisions = intakt.history(arguments.dataset, _record(arguments.record), tenant=arguments.tenant)
    if arguments.json:
        print_json(revisions)
        return
    rows = (
        {"write": each.write, "time": each.time, "change": each.change}
        | {"from": f"{PurePath(each.file).name}:{each.position}" if each.file and each.position else _step(each)}
        | {"record": pairs({name: v for name, v in each.key.items() if name == "_tenant"} | (each.values or each.key))}
        for each in revisions
    )
    print_table(rows, "")


def why(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Show the file, position and original line behind a record or one of its values."""
    record = _record(arguments.record)
    found = intakt.why(arguments.dataset, record, column=arguments.column, at=arguments.at, tenant=arguments.tenant)
    if arguments.json:
        print_json(found)
    else:
        print("\n\n".join(map(_explained, found)))


def _record(words: list[str]) -> dict[str, str] | list[str]:
    return (
        {name: value for name, _, value in (w.partition("=") for w in words)} if all("=" in w for w in words) else words
    )


def _step(revision: Revision) -> str | None:
    origin = revision.origin
    kind = next((kind for kind in ("step", "pipeline") if kind in origin), None)
    return kind and f"{kind} {origin[kind]} version {origin['version']}, from write {origin['input_write']}"


def _explained(found: Provenance) -> str:
    when = f"write {found.write} ({found.kind}) at {cell(found.time)}"
    if found.values is None:
        return f"record    {pairs(found.key)}\nremoved   by {when}"
    lines = [f"record    {pairs(found.values)}", f"written   by {when}"]
    if found.position is None or _step(found):
        lines.append(f"origin    {inert(_step(found) or pairs(found.origin))}")
    if found.file is None or found.position is None:
        return "\n".join(lines)
    lines += [f"file      {inert(found.file)}, {found.place}", f"sha256    {found.sha256}"]
    if found.redacted_sha256:
        lines.append(
            f"redacted  values were taken out of this file; what is left has the sha256 {found.redacted_sha256}"
        )
    return "\n".join([*lines, f"original  {inert(found.original or '')}"])
