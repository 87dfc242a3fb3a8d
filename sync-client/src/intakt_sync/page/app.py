"""The set-up page's side on this computer.

Its files are public, and hold no data. All else needs a key that is printed at the start, and that the page sends
in a header. No cookie is used, so no other site can make a browser act here.
"""

import json
import platform
import re
import secrets
from collections.abc import Callable
from dataclasses import asdict
from importlib.resources import files
from threading import Lock, Thread, Timer

from intakt_sync import catalogue, sample, setup, vault
from intakt_sync.cards import cards
from intakt_sync.errors import OfflineError, RefusedError, SignInNeededError, SyncError, described, field_of
from intakt_sync.home import Home, RevokedError
from intakt_sync.loopback import CALLBACK, Loopback, Request, Response
from intakt_sync.page import form
from intakt_sync.page.form import Body, Form
from intakt_sync.person import Person
from intakt_sync.syncing import sync

FILES = {"/": "index.html"} | {f"/{name}": name for name in ("page.css", "page.js", "form.js", "parts.js", "icon.svg")}
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
KEY_HEADER = "X-Page-Key"
SIGN_IN_SECONDS = 600
Step = Callable[[], object]


class Page:
    def __init__(self, home: Home, port: int) -> None:
        self._home, self._key, self._acting = home, secrets.token_urlsafe(24), Lock()
        self.listener = Loopback(port, self._answer)
        self.address = f"{self.listener.url}/#{self._key}"
        self._person: Person | None = None
        self._farms: list[str] = []
        self._needs_code = False
        self._after_sign_in: list[Step] = []
        """At most one step, with the answers that were typed, while the browser is at the provider."""
        self._draft: Form | None = None
        """The form that was open when the browser left for a sign-in."""
        self._notice: Body | None = None
        self._syncing: set[str] = set()
        self._offers: dict[str, str | None] = {}
        self._actions: dict[str, Callable[[Body], Body | None]] = {
            "/api/begin": self._begin,
            "/api/connect": self._connect,
            "/api/test": self._test,
            "/api/add": self._add,
            "/api/correction": self._correction,
            "/api/sync": self._sync,
            "/api/remove": self._remove,
            "/api/draft": self._keep_draft,
            "/api/cancel": lambda _: self._farms.clear(),
        }

    def close(self) -> None:
        if self._person:
            self._person.sign_out()

    def _answer(self, request: Request) -> Response:
        if request.method == "GET" and (name := FILES.get(request.path)):
            return Response(200, files("intakt_sync.page").joinpath(name).read_text("utf-8"), TYPES[name.split(".")[1]])
        if request.method == "GET" and request.path == CALLBACK:
            return self._back_from_provider(request)
        if not secrets.compare_digest(request.headers.get(KEY_HEADER, "").encode(), self._key.encode()):
            return _json(403, {"error": "open the address that `intakt-sync setup` printed, with the part after #."})
        try:
            if request.path == "/api/state":
                return _json(200, self._state())
            if request.method != "POST" or request.path not in self._actions:
                return _json(404, {"error": "there is no such action."})
            with self._acting:
                return _json(200, self._actions[request.path](json.loads(request.body)) or {})
        except (SyncError, OSError) as error:
            return _json(422, _fault(error))
        except (KeyError, TypeError, AttributeError, ValueError):
            return _json(400, {"error": "the request is malformed. Load the page again."})

    def _state(self) -> Body:
        notice, self._notice = self._notice, None
        state: Body = {"notice": notice, "farms": self._farms, "computer": platform.node(), "link": None}
        state |= {"account": self._person and self._person.name, "draft": self._draft and self._draft.shown()}
        state["syncing"] = sorted(self._syncing)  # before the cards, which must not be older than a sync's end
        if not self._home.is_linked:
            return state
        try:
            self._home.refresh(once=True)
        except SyncError as error:
            state |= {"away": described(error), "revoked": isinstance(error, RevokedError)}
        configuration, link = self._home.configuration, self._home.link
        entries = [form.questions(entry) for entry in catalogue.entries(configuration)]
        found, settings = cards(self._home, is_current="away" not in state), form.settings(self._home)
        return state | {
            "link": {"server": link.server, "tenant": link.tenant, "name": link.name},
            "cards": [
                asdict(card)
                | {
                    "detail": _without_flags(card.detail),
                    "offer": self._offers.get(card.feed),
                    "form": settings.get(card.feed),
                }
                for card in found
            ],
            "catalogue": entries,
            "why_empty": None if entries else catalogue.why_empty(configuration),
        }

    def _begin(self, body: Body) -> Body:
        if self._home.is_linked and self._home.link.secrets == "environment":
            raise SyncError("this client's token is given to it by hand. Run `intakt-sync connect` for a new one.")
        vault.SystemVault("check").check()
        person, is_another = Person(body["server"]), bool(self._person or body.get("anew"))
        try:
            person.provider  # noqa: B018 (it asks the server)
        except (OfflineError, RefusedError) as error:
            raise SyncError(str(error), field="server") from None
        self.close()
        self._person, self._needs_code, self._farms = person, False, []

        def list_farms() -> None:
            self._farms = person.farms()

        if is_another and person.provider:  # or the provider would give the same account without asking
            return self._sign_in_for(list_farms, stale=True)
        return self._signed_in(list_farms, body)

    def _connect(self, body: Body) -> Body:
        if not (person := self._person):
            raise SyncError("nobody is signed in. Load the page again.")
        if not body["name"].strip() or not body["name"].isprintable() or len(body["name"].encode()) > form.NAME_BYTES:
            raise SyncError(f"give a name of 1 to {form.NAME_BYTES} plain letters.", field="name")

        def connect() -> None:
            setup.connect(self._home, person, body["tenant"], body["name"])
            self._farms = []

        return self._signed_in(connect, body)

    def _test(self, body: Body) -> Body:
        """What was found is told even if an answer about the data is then at fault."""
        given = form.received(self._home, body, self._draft)
        finding = setup.test(self._home, given.entry, given.answers)
        try:
            read = sample.read(self._home, given.entry, given.entry.checked(given.answers))
        except SyncError as error:
            return asdict(finding) | {"fault": _fault(error)}
        return asdict(finding) | {"sample": asdict(read)}

    def _add(self, body: Body) -> Body:
        given = form.received(self._home, body, self._draft)
        entry, answers = given.entry, given.entry.checked(given.answers)
        form.check_name(self._home, given)
        if entry.kind == "cloud":
            sample.check(self._home, entry, answers)
        else:
            setup.test(self._home, entry, answers)
            read = sample.read(self._home, entry, answers)
            if (read.is_unread or read.skips) and not body.get("has_seen_sample"):
                return {"sample": asdict(read)}
        person, self._draft = self._at_server(), given

        def add() -> None:
            try:
                name = setup.add(self._home, person, entry, answers, given.name)
            except RefusedError as error:
                error.field = form.NAME if "another name" in str(error) else error.field
                if error.status in (403, 404):
                    error.on_page = "this account may not set up this farm. Press Change farm or account."
                raise
            self._draft = None
            self._offers[name] = setup.offer(self._home, person, name)

        return self._signed_in(add, body)

    def _keep_draft(self, body: Body) -> None:
        self._draft = form.received(self._home, body, self._draft) if body else None

    def _remove(self, body: Body) -> None:
        """Unsent data goes only if the person was told of all of it."""
        was_told = len(self._home.state.runs(body["feed"])) <= body.get("waiting_runs", 0)
        setup.remove(self._home, body["feed"], discard=was_told and bool(body.get("waiting_runs")))

    def _correction(self, body: Body) -> Body:
        """With no answer, it only fetches the counts."""
        person, name, answer = self._at_server(), str(body["feed"]), body.get("answer")

        def step() -> None:
            if answer:
                setup.settle(self._home, person, name, reparse=answer == "reparse")
            self._offers[name] = None if answer else setup.offer(self._home, person, name)

        return self._signed_in(step, body)

    def _at_server(self) -> Person:
        if not self._person or self._person.server != self._home.link.server:
            self._person = Person(self._home.link.server)
        return self._person

    def _sync(self, body: Body) -> None:
        def run(feed: str) -> None:
            try:
                sync(self._home, [feed])
            except (SyncError, OSError) as error:
                self._notice = {"error": _fault(error)["error"]}
            finally:
                self._syncing.discard(feed)

        self._syncing.add(feed := str(body["feed"]))
        Thread(target=run, args=[feed], daemon=True).start()

    def _signed_in(self, step: Step, body: Body) -> Body:
        """Do the step, or say how to sign in for it."""
        assert self._person
        if body.get("link"):
            self._person.use_link(body["link"])
        try:
            step()
        except SignInNeededError as need:
            if self._person.provider and self._needs_code:
                self._needs_code = False
                return {"needs_link": True, "advice": self._person.how_to_confirm()}
            return self._sign_in_for(step, stale=need.stale) if self._person.provider else {"needs_link": True}
        return {}

    def _sign_in_for(self, step: Step, *, stale: bool) -> Body:
        assert self._person
        address = self._person.begin(self.listener.url + CALLBACK, stale=stale)
        self._after_sign_in.clear()
        self._after_sign_in = [step]
        forgetting = Timer(SIGN_IN_SECONDS, self._after_sign_in.clear)
        forgetting.daemon = True
        forgetting.start()
        return {"go_to": address}

    def _back_from_provider(self, request: Request) -> Response:
        with self._acting:
            if not (self._person and self._person.awaits(request.query) and self._after_sign_in):
                return Response(404, "This sign-in is over. Go back to the set-up page and try again.")
            step, onward = self._after_sign_in.pop(), "/"
            try:
                self._person.finish(request.query)
                step()
            except SignInNeededError as need:
                if self._person.asked_anew:
                    self._needs_code = True
                    self._notice = {
                        "error": f"{self._person.how_to_confirm()} Then do this step again, and it asks for that."
                    }
                else:  # the provider remembered an old sign-in, and asked for nothing
                    onward = self._sign_in_for(step, stale=need.stale)["go_to"]
            except (SyncError, OSError) as error:
                self._notice = _fault(error)
        return Response(303, headers={"Location": onward})


def _json(status: int, body: Body) -> Response:
    return Response(status, json.dumps(body), "application/json")


def _without_flags(detail: str | None) -> str | None:
    """A job's error quotes its decoder and advises the command line. Here an answer is changed with Edit."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", re.sub(r" \('[\w-]+' codec [^)]*\)", "", detail or ""))
    advises = [number and re.search(r" (--|`)[a-z]", each) for number, each in enumerate(sentences)]
    kept = [each for each, is_advice in zip(sentences, advises, strict=True) if not is_advice]
    return " ".join(kept + ["Check the feed's settings, and tell the server's operator."] * any(advises)) or None


def _fault(error: Exception) -> Body:
    own_words = error.on_page if isinstance(error, SyncError) else None
    return {"error": own_words or described(error), "field": field_of(error)}
