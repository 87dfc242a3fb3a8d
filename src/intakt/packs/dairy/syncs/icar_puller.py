"""Pulls ICAR ADE: a location's collections page by page, or datasets' changes by continuation token."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote, urlencode, urljoin

import msgspec
from msgspec import Meta

from intakt import InputError
from intakt.packs.dairy.syncs.software import LOCATION, OF_ICAR, TIMEZONE
from intakt.plugin import FormField, Page, Pull, Puller, Reply

EMPTY_PAGES = 3  # in a row; some servers name a next page for ever
NOT_OFFERED = (404, 405, 501)
Held = dict[tuple[str | None, str | None], set[str | None]]
"""The ids of a full sync's resources, by source and type."""
LOGINS = {
    "bearer": [FormField("token", "the access token", secret=True)],
    "basic": [FormField("username", "the user name"), FormField("password", "the password", secret=True)],
    "client_credentials": [
        FormField("client_id", "the client id"),
        FormField("client_secret", "the client secret", secret=True),
    ],
}


class IcarPuller(Puller, frozen=True, kw_only=True):
    api: Literal["paged", "changes"] = "paged"
    location_scheme: str | None = None
    resources: tuple[str, ...] = ()
    look_back_hours: Annotated[float, Meta(ge=0, le=1e5)] = 1
    datasets: tuple[str, ...] = ()
    auth: Literal["bearer", "basic", "client_credentials"] = "bearer"
    token_url: str | None = None
    scope: str | None = None

    adapter: ClassVar[str] = "dairy.icar_ade"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.api == "paged" and not self.location_scheme:
            raise ValueError("the paged API needs `location_scheme`")
        if (self.auth == "client_credentials") != bool(self.token_url):
            raise ValueError("`token_url` goes with `auth: client_credentials`")

    def sign_in_urls(self) -> Sequence[str]:
        return [self.token_url] if self.token_url else []

    def fields(self) -> Sequence[FormField]:
        return [TIMEZONE, FormField("location", f"{LOCATION} at the vendor"), *OF_ICAR]

    def credential_fields(self) -> Sequence[FormField]:
        return LOGINS[self.auth]

    def pull(self, pull: Pull) -> Iterator[Page]:
        vendor = _Vendor(self, pull)
        return self._collections(vendor, pull) if self.api == "paged" else self._datasets(vendor, pull)

    def _collections(self, vendor: "_Vendor", pull: Pull) -> Iterator[Page]:
        from intakt.packs.dairy.adapters.icar_kinds import KINDS

        any_offered = False
        for resource in self.resources or [name for name, kind in KINDS.items() if kind.read]:
            url = vendor.url("locations", self.location_scheme or "", pull.options["location"], resource)
            since = pull.cursors.get(url)
            query = f"?{urlencode({'meta-modified-from': since})}" if since else ""
            asked_at = datetime.now(UTC)
            first = vendor.get(url + query, () if self.resources else NOT_OFFERED)
            if first.status not in NOT_OFFERED:
                any_offered = True
                yield from _pages(vendor, first, resource)
                # What changes while the pages are read comes again next time.
                began = min(asked_at, _vendors_time(first) or asked_at) - timedelta(hours=self.look_back_hours)
                yield Page(resource, None, {url: f"{began:%Y-%m-%dT%H:%M:%SZ}"})
        if not any_offered:
            raise InputError("the vendor has nothing for this location. Check the feed's `location`.")

    def _datasets(self, vendor: "_Vendor", pull: Pull) -> Iterator[Page]:
        names = self.datasets or [str(each.get("name")) for each in _objects(_json(vendor.get(vendor.url("datasets"))))]
        for name in names:
            url = vendor.url("datasets", name, "changes")
            cursor = f"{url} {pull.options['location']}"  # rows of other locations were skipped, so it is this one's
            token = pull.cursors.get(cursor)
            held: Held | None = None
            while True:
                reply = vendor.get(f"{url}?{urlencode({'since': token})}" if token else url)
                if token and held is None and reply.headers.get("icar-full-sync", "").lower() == "true":
                    token, held = None, defaultdict(set)
                    continue
                items = _objects(_json(reply))
                changes = [item for item in items if item.get("id") not in ("@context", "@continuation")]
                after = next((item.get("token") for item in items if item.get("id") == "@continuation"), None)
                if not (isinstance(after, str) and after.isprintable()) and (changes or after is not None):
                    raise InputError(f"the changes of {name} end without a continuation token. Tell the vendor.")
                # The old token stays until a full sync has ended, so that one which breaks off begins anew.
                moved = {cursor: after or token}
                yield Page(f"{name[:200]}.json", reply.content if changes else None, moved if held is None else {})
                if held is not None:
                    _note(changes, held)
                if not changes or not after or after == token:
                    break
                token = after
            if held is not None:
                yield Page(f"{name[:200]}.json", _listing(held), moved)


def _note(changes: list[dict[str, Any]], held: Held) -> None:
    for item in changes:
        (meta,) = _objects([item.get("meta") or {}])
        id_ = _text(meta.get("sourceid")) or _text(item.get("id"))
        if str(meta.get("isdeleted")).lower() != "true":
            held[_text(meta.get("source")), _text(item.get("resourcetype"))].add(id_)


def _text(value: Any) -> str | None:
    return None if value is None else str(value).strip() or None


def _listing(held: Held) -> bytes:
    """The sync client, which is installed without Intakt, writes the same."""
    listed = [
        {"source": source, "resourceType": kind, "sourceIds": sorted(ids, key=str)}
        for (source, kind), ids in held.items()
    ]
    return msgspec.json.encode([{"id": "@full-sync", "held": listed}])


class _Vendor:
    def __init__(self, settings: IcarPuller, pull: Pull) -> None:
        self._settings, self._pull, self._authorization = settings, pull, ""

    def url(self, *parts: str) -> str:
        if any(part in (".", "..") for part in parts):
            raise InputError("a dot names no location or dataset. Check the feed's options.")
        return "/".join([self._settings.url.rstrip("/"), *(quote(part, safe="") for part in parts)])

    def get(self, url: str, tolerate: Sequence[int] = ()) -> Reply:
        if self._authorization and self._settings.token_url:  # an access token may expire in mid-pull
            if (reply := self._request(url, (*tolerate, 401))).status != 401:
                return reply
            self._authorization = ""
        self._authorization = self._authorization or self._sign_in()
        return self._request(url, tolerate)

    def _request(self, url: str, tolerate: Sequence[int]) -> Reply:
        headers = {"Authorization": self._authorization, "Accept": "application/json"}
        return self._pull.request(url, headers=headers, tolerate=tolerate)

    def _sign_in(self) -> str:
        settings, given = self._settings, self._pull.credential
        if any(field.name not in given for field in settings.credential_fields()):
            raise InputError("the vendor's way of signing in has changed. Hand over a new credential.")
        if settings.auth == "bearer":
            return f"Bearer {given['token'].strip()}"
        if not settings.token_url:
            return "Basic " + b64encode(f"{given['username']}:{given['password']}".encode()).decode()
        form = {"grant_type": "client_credentials", **given, **({"scope": settings.scope} if settings.scope else {})}
        (granted,) = _objects([_json(self._pull.request(settings.token_url, form=form))])
        return f"Bearer {granted.get('access_token')}"


def _pages(vendor: _Vendor, reply: Reply, resource: str) -> Iterator[Page]:
    visited: set[str] = set()
    items = pages = empty = 0
    view: dict[str, Any] = {}
    while reply.status != 204:
        (page,) = _objects([_json(reply)])
        if page.get("errors") or not page.keys() & {"member", "view"}:
            raise InputError(f"the vendor answered for {resource} with errors or with no collection. Tell the vendor.")
        (stated,), members = _objects([page.get("view") or {}]), _objects(page.get("member") or [])
        view = {**view, "next": None, **stated}
        items, pages, empty = items + len(members), pages + 1, 0 if members else empty + 1
        if members:
            yield Page(f"{resource}.json", reply.content)
        visited.add(reply.url)
        following = urljoin(reply.url, str(view["next"] or reply.url))
        if following in visited or empty == EMPTY_PAGES:
            break
        visited.add(following)
        reply = vendor.get(following)
    for count, what in ((items, "items"), (pages, "pages")):
        if (total := str(view.get(f"total{what}"))).isdecimal() and int(total) > count:
            short = f"{int(total) - count:,} {what} short"
            raise InputError(f"the vendor's pages of {resource} end {short} of its own count. Tell the vendor.")


def _json(reply: Reply) -> Any:
    try:
        return msgspec.json.decode(reply.content.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        raise InputError("the vendor's reply is not JSON. Check its `url` in intakt.yaml.") from None


def _objects(value: Any) -> list[dict[str, Any]]:
    """With their names in small letters, since some servers capitalise them."""
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise InputError("the vendor's reply is not in the shape of ICAR ADE. Check its `url` and `api`.")
    return [{name.lower(): part for name, part in each.items()} for each in value]


def _vendors_time(reply: Reply) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(reply.headers.get("date", ""))
        return moment.astimezone(UTC) if moment.tzinfo and moment.year > 1970 else None
    return None
