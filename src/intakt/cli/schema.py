"""`intakt schema`."""

import argparse
from collections.abc import Callable
from functools import partial

from intakt.api.client import Intakt
from intakt.api.schemas import Schema, TeardownReport
from intakt.cli.command import Commands, add_command, confirm
from intakt.cli.output import print_json, print_table, say, skip_line
from intakt.errors import UsageError

SKIP_LINES = 10


def register(commands: Commands) -> None:
    parser = add_command(commands, "schema", schema)
    parser.add_argument("dataset", nargs="?", metavar="DATASET", help="by default, list them all")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--yaml", action="store_true", help="print it as a declaration for intakt.yaml")
    add("--rename", nargs=2, metavar=("COLUMN", "NAME"), help="rename a column; the history stays")
    add("--retype", nargs=2, metavar=("COLUMN", "TYPE"), help="change a type, and read the dataset anew")
    add("--key", metavar="COL,COL", help="change the key ('' for none), and read the dataset anew")
    add("--drop", action="store_true", help="drop the dataset and its history; its raw files stay")
    parser.add_argument("--mode", choices=["append", "upsert", "snapshot"], help="with --key, the new mode")
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def schema(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Show a dataset's schema, or mend it."""
    name = arguments.dataset
    if arguments.mode and arguments.key is None:
        raise UsageError("--mode goes with --key. Give the key too, even if it stays the same.")
    if name is None:
        if arguments.yaml or arguments.rename or arguments.retype or arguments.key is not None or arguments.drop:
            raise UsageError("name the dataset: `intakt schema DATASET ...`.")
        _list(intakt.schemas(), arguments.json)
    elif arguments.yaml:
        print(intakt.schema_yaml(name), end="")
    elif arguments.rename:
        column, new_name = arguments.rename
        confirm(f"{column} of {name} will be called {new_name}, in its history too.", yes=arguments.yes)
        intakt.rename_column(name, column, new_name)
        say("Renamed. If intakt.yaml declares the column, rename it there too.")
    elif arguments.retype:
        _tear_down(partial(intakt.retype_column, name, *arguments.retype), arguments)
    elif arguments.key is not None:
        _tear_down(partial(intakt.change_key, name, arguments.key, mode=arguments.mode), arguments)
    elif arguments.drop:
        _tear_down(partial(intakt.drop_dataset, name), arguments)
    else:
        _show(intakt.schema(name), arguments.json)


def _list(schemas: list[Schema], json: bool) -> None:
    if json:
        print_json(schemas)
        return
    rows = (
        {"dataset": s.dataset, "mode": s.mode, "key": ",".join(s.key), "columns": len(s.columns), "records": s.records}
        for s in schemas
    )
    print_table(rows, "There is no dataset yet. Start with `intakt load FILE --into DATASET`.")


def _show(found: Schema, json: bool) -> None:
    if json:
        print_json([found])
        return
    facts = [
        f"{found.records:,} records",
        f"{found.mode} mode",
        f"key {','.join(found.key)}" if found.key else "no key",
    ]
    facts += [f"version {found.version}"] * bool(found.version) + ["shared by tenants"] * found.shared
    print(f"{found.dataset}: {', '.join(facts)}\n")
    rows = (
        {"column": c.name, "type": c.type, "field": c.field, "from": "declared" if c.declared else "inferred"}
        for c in found.columns
    )
    print_table(rows, "(no columns)")


def _tear_down(change: Callable[..., TeardownReport], arguments: argparse.Namespace) -> None:
    if not arguments.yes:
        confirm(_account(change(dry_run=True), arguments, "will be"), yes=False)
    report = change()
    if arguments.json:
        print_json([report])
    for line in _account(report, arguments, "is").split("\n"):
        say(line)


def _account(report: TeardownReport, arguments: argparse.Namespace, tense: str) -> str:
    name, history = arguments.dataset, f"{report.revisions_lost:,} earlier revisions"
    if arguments.drop:
        return f"{name} {tense} dropped, with {report.records_before:,} records and {history}. Its raw files stay."
    return "\n".join(
        [
            f"{name} {tense} read anew from the archive: {report.records_before:,} records become "
            f"{report.records_after:,}.",
            f"Its history ({history}) {tense} given up, and with it every read at an earlier write.",
            *(f"  {skip_line(skip)}" for skip in report.skips[:SKIP_LINES]),
        ]
    )
