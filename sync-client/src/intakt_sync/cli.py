"""The `intakt-sync` command."""

import argparse
import io
import json
import logging
import platform
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from typing import Any, TypeVar

from intakt_sync import catalogue, sample, setup, terminal, unattended, vault
from intakt_sync.cards import Card, cards
from intakt_sync.errors import OfflineError, SyncError, UsageError, described, printable
from intakt_sync.home import Home
from intakt_sync.person import Person
from intakt_sync.syncing import sync
from intakt_sync.terminal import say

Arguments = argparse.Namespace
T = TypeVar("T")
STATES = {
    "queued": "queued, not yet written",
    "skipping": "skipping most of its data",
    "given_up": "its last data was given up on the server",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="intakt-sync", description="Sends this computer's data to an Intakt server.")
    parser.add_argument("--version", action="version", version=f"intakt-sync {version('intakt-sync')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    browser, link, form, as_json = (argparse.ArgumentParser(add_help=False) for _ in range(4))
    browser.add_argument("--port", type=int, default=0, help="the local port for the browser; by default a free one")
    browser.add_argument("--no-browser", action="store_true", help="print the address, and open no browser")
    link.add_argument("--link", help="a link from `intakt access link`, or a code from `intakt access confirm`")
    form.add_argument("software", help="as the catalogue names it")
    form.add_argument("--set", action="append", default=[], metavar="FIELD=VALUE", help="an answer to its form")
    form.add_argument("--name", help="the feed's name; by default the software's")
    as_json.add_argument("--json", action="store_true", help="print JSON Lines")

    def command(
        name: str, action: Callable[[Home, Arguments], int | None], about: str, *parents: argparse.ArgumentParser
    ) -> Callable[..., object]:
        each = commands.add_parser(name, help=about, description=about, parents=parents)
        each.set_defaults(action=action)
        return each.add_argument

    command("setup", _setup, "open the set-up page", browser)
    option = command("connect", _connect, "register this computer with a server", browser, link)
    option("server", help="its address")
    option("--tenant", help="the farm, if you may set up several")
    option("--name", default=platform.node(), help="what the server calls this computer")
    option("--secrets", choices=["store", "environment"], help="where they come from; by default the credential store")
    command("catalogue", _catalogue, "list what can be set up, with its fields", as_json)
    command("test", _test, "reach the software, and show its first rows as they will be read", form)
    option = command("add", _add, "test the software and register its feed, or change a feed", form, browser, link)
    option("--earlier-data", choices=["reparse", "keep"], help="what becomes of data that was read with other options")
    option = command("remove", _remove, "stop reading a feed here; the server keeps its data")
    option("feed")
    option("--discard", action="store_true", help="even if some of its data has not been sent")
    command("status", _status, "show each feed's card", as_json)
    command("sync", _sync, "sync now, whatever the schedule", as_json)("feeds", nargs="*", metavar="FEED")
    command("run", _run, "sync on the server's schedule")("--once", action="store_true", help="do what is due, and end")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    if sys.stderr:  # pythonw has none
        logging.getLogger("intakt_sync").addHandler(logging.StreamHandler())
    try:
        return arguments.action(Home(), arguments) or 0
    except (SyncError, OSError) as error:
        say(f"intakt-sync: {described(error)}")
        return 2 if isinstance(error, UsageError) else 1
    except (KeyboardInterrupt, EOFError):
        return 130


def _setup(home: Home, arguments: Arguments) -> None:
    from intakt_sync.page.app import Page

    page = Page(home, arguments.port)
    try:
        with terminal.serving(page.listener):
            terminal.show("The set-up page is open until you press Ctrl+C, at", page.address, not arguments.no_browser)
            while True:
                time.sleep(3600)
    except KeyboardInterrupt:
        page.close()


def _connect(home: Home, arguments: Arguments) -> None:
    person = Person(arguments.server)
    token = _signed_in(
        person, arguments, lambda: setup.connect(home, person, arguments.tenant, arguments.name, arguments.secrets)
    )
    say(f"Connected to {printable(home.link.tenant)}. Next: intakt-sync catalogue")
    if home.link.secrets == "environment":
        say(f"This is the client's token, shown only now. Every command needs it as {vault.variable(vault.TOKEN)}.")
        print(token)


def _catalogue(home: Home, arguments: Arguments) -> None:
    _refresh(home)
    if not (entries := catalogue.entries(home.configuration)):
        say(printable(catalogue.why_empty(home.configuration)))
    for entry in entries:
        lines = [f"{entry.id}: {entry.title}"]
        for field in entry.fields:
            need = f"default {field.default}" if field.default else "" if field.required else "optional"
            notes = "; ".join(filter(None, [" or ".join(field.choices), need, "secret" * field.secret]))
            lines.append(f"  {field.name:21} {field.label}" + f" ({notes})" * bool(notes))
        fields = [asdict(field) for field in entry.fields]
        _print(arguments, {"software": entry.id, "title": entry.title, "kind": entry.kind, "fields": fields}, lines)


def _test(home: Home, arguments: Arguments) -> int:
    entry = _entry(home, arguments)
    answers = entry.to_test().checked(terminal.answers(entry.to_test(), arguments.name, arguments.set))
    print(printable(setup.test(home, entry, answers).summary))
    if missing := [field.name for field in entry.server_fields if field.required and field.name not in answers]:
        say(f"To see the first rows as they will be read, also set: {', '.join(missing)}.")
        return False
    read = sample.read(home, entry, answers)
    lines = [read.note, *("  " + " | ".join(row.values()) for row in read.rows), *read.skips]
    print("\n".join(map(printable, lines)))
    return read.is_unread


def _add(home: Home, arguments: Arguments) -> None:
    entry = _entry(home, arguments)
    answers = entry.checked(terminal.answers(entry, arguments.name, arguments.set))
    if entry.kind != "cloud":
        say(printable(setup.test(home, entry, answers).summary))
    person = Person(home.link.server)

    def add() -> str:
        name = setup.add(home, person, entry, answers, arguments.name)
        if offer := setup.offer(home, person, name):
            say(offer)
            if choice := arguments.earlier_data or terminal.choice("What becomes of that data", ("reparse", "keep")):
                setup.settle(home, person, name, reparse=choice == "reparse")
            else:
                say("To decide, run this again with --earlier-data reparse, or keep.")
        return name

    name = _signed_in(person, arguments, add)
    for card in cards(home, is_current=_refresh(home)):
        if card.feed == name:
            print("\n".join(map(printable, _lines(card))))


def _remove(home: Home, arguments: Arguments) -> None:
    setup.remove(home, arguments.feed, discard=arguments.discard)
    say("Removed. Pause the feed on the server, which will otherwise report it as silent.")


def _status(home: Home, arguments: Arguments) -> None:
    if not (found := cards(home, is_current=_refresh(home))):
        say("No feed is set up. Next: intakt-sync catalogue")
    for card in found:
        _print(arguments, asdict(card), _lines(card))


def _sync(home: Home, arguments: Arguments) -> int:
    if not (outcomes := sync(home, arguments.feeds)):
        say("No feed is set up on this computer. Next: intakt-sync catalogue")
    for outcome in outcomes:
        _print(arguments, asdict(outcome), [str(outcome)])
    return any(outcome.error for outcome in outcomes)


def _run(home: Home, arguments: Arguments) -> int:
    return not unattended.run(home, once=arguments.once)


def _entry(home: Home, arguments: Arguments) -> catalogue.Entry:
    _refresh(home)
    return catalogue.entry(home.configuration, arguments.software)


def _signed_in(person: Person, arguments: Arguments, step: Callable[[], T]) -> T:
    return terminal.signed_in(person, step, link=arguments.link, port=arguments.port, browser=not arguments.no_browser)


def _refresh(home: Home) -> bool:
    """Whether the server answered."""
    try:
        home.refresh()
    except OfflineError as error:
        if home.state.setting("configuration") is None:
            raise
        say(f"Going by the server's last answer: {described(error)}")
        return False
    return True


def _lines(card: Card) -> list[str]:
    times = {"last success": card.last_success_at, "next": card.next_at}
    facts = {name: f"{datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M}" for name, at in times.items() if at}
    shown = {"why": card.detail, "version": card.version, **facts, "runs waiting": card.waiting_runs}
    state = STATES.get(card.state, card.state.replace("_", " "))
    head = f"{card.feed}: {state} ({card.title}{', pulled by the server' * card.cloud})"
    return [head, *(f"  {name:13} {value}" for name, value in shown.items() if value)]


def _print(arguments: Arguments, value: Any, lines: Sequence[str]) -> None:
    print(json.dumps(value) if arguments.json else "\n".join(map(printable, lines)))
