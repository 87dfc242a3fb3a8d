"""`intakt schema` and `intakt adopt`."""

import argparse
from collections.abc import Callable
from functools import partial

from intakt.api.client import Intakt
from intakt.api.schemas import Schema, SchemaChangeReport
from intakt.cli import forget
from intakt.cli.command import Commands, add_command, confirm
from intakt.cli.output import print_json, print_table, say, skip_line
from intakt.errors import UsageError

SKIP_LINES = 10
ACTIONS = ("yaml", "rename", "retype", "key", "source_renamed", "drop_column", "apply_masks", "drop")
RETYPING_OPTIONS = ("decimal", "date_order", "two_digit_years_from", "timezone")


def register(commands: Commands) -> None:
    parser = add_command(commands, "schema", schema)
    parser.add_argument("dataset", nargs="?", metavar="DATASET", help="by default, list them all")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--yaml", action="store_true", help="print it as a declaration for intakt.yaml")
    add("--rename", nargs=2, metavar=("COLUMN", "NAME"), help="rename a column; the history stays")
    add("--retype", nargs=2, metavar=("COLUMN", "TYPE"), help="change a type; the history stays")
    add("--key", metavar="COL,COL", help="change the key ('' for none); the history stays")
    add("--source-renamed", nargs=2, metavar=("COLUMN", "FIELD"), help="the source has a new name for a column's field")
    add("--drop-column", metavar="COLUMN", help="drop a column, and leave its field out from now on")
    add("--apply-masks", action="store_true", help="give the records, history and raw files the declared masks")
    add("--drop", action="store_true", help="drop the dataset and its history; its raw files stay")
    parser.add_argument("--with-files", action="store_true", help="with --drop, remove its raw files too")
    parser.add_argument("--mode", choices=["append", "upsert", "snapshot"], help="with --key, the new mode")
    for option in RETYPING_OPTIONS:
        parser.add_argument(f"--{option.replace('_', '-')}", help="with --retype, as for `intakt load`")
    parser.add_argument("--drop-history", action="store_true", help="with --retype, give up the earlier revisions")
    parser.add_argument("--yes", action="store_true", help="do not ask first")

    parser = add_command(commands, "adopt", adopt)
    parser.add_argument("table", metavar="TABLE", help="a table of the database, such as shop.customer")
    parser.add_argument("--key", metavar="COL,COL", help="by default its primary key; '' for none")


def adopt(intakt: Intakt, arguments: argparse.Namespace) -> None:
    """Make an existing table a dataset, in place. From then on only Intakt changes it."""
    report = intakt.adopt(arguments.table, key=arguments.key)
    if arguments.json:
        print_json([report])
    say(f"{report.file} is a dataset: {report.new:,} records" + (f" in write {report.write}" if report.write else ""))
    for notice in report.notices:
        say(f"  {notice}")


def schema(intakt: Intakt, arguments: argparse.Namespace) -> int | None:
    """Show a dataset's schema, or mend it."""
    name, options = arguments.dataset, {option: getattr(arguments, option) for option in RETYPING_OPTIONS}
    if arguments.mode and arguments.key is None:
        raise UsageError("--mode goes with --key. Give the key too, even if it stays the same.")
    if (arguments.drop_history or any(options.values())) and not arguments.retype:
        raise UsageError("--drop-history and the reading options go with --retype. Give that too, or leave them out.")
    if arguments.with_files and not arguments.drop:
        raise UsageError("--with-files goes with --drop. Give that too, or leave it out.")
    if name and (arguments.with_files or arguments.apply_masks):
        return (forget.apply_masks if arguments.apply_masks else forget.drop_with_files)(intakt, arguments)
    if name is None:
        if any(getattr(arguments, action) not in (None, False) for action in ACTIONS):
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
        retype = partial(intakt.retype_column, name, *arguments.retype)
        _change(partial(retype, options=options, drop_history=arguments.drop_history), arguments)
    elif arguments.key is not None:
        _change(partial(intakt.change_key, name, arguments.key, mode=arguments.mode), arguments)
    elif arguments.source_renamed:
        _change(partial(intakt.rename_source, name, *arguments.source_renamed), arguments)
    elif arguments.drop_column is not None:
        _change(partial(intakt.drop_column, name, arguments.drop_column), arguments)
    elif arguments.drop:
        _change(partial(intakt.drop_dataset, name), arguments)
    else:
        _show(intakt.schema(name), arguments.json)
    return None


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


def _change(change: Callable[..., SchemaChangeReport], arguments: argparse.Namespace) -> None:
    if not arguments.yes:
        confirm(_account(change(dry_run=True), arguments, "will be"), yes=False)
    report = change()
    if arguments.json:
        print_json([report])
    for line in _account(report, arguments, "is").split("\n"):
        say(line)


def _account(report: SchemaChangeReport, arguments: argparse.Namespace, tense: str) -> str:
    name, history = arguments.dataset, f"{report.revisions_lost:,} earlier revisions"
    if arguments.drop:
        return f"{name} {tense} dropped, with {report.records_before:,} records and {history}. Its raw files stay."
    lines = [
        f"{name} {tense} read anew from the archive: {report.records_before:,} records become {report.records_after:,}."
    ]
    if arguments.drop_history:
        lines.append(f"Its history ({history}) {tense} given up, and with it every read at an earlier write.")
    elif arguments.drop_column:
        lines.append(f"{arguments.drop_column} {tense} dropped, from its history too. The raw files keep its values.")
        lines.append("If intakt.yaml declares the column, take it out there too.")
    else:
        lines.append("Its history stays.")
    return "\n".join([*lines, *(f"  {skip_line(skip)}" for skip in report.skips[:SKIP_LINES])])
