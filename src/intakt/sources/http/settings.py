"""The settings of the source `http`."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urljoin, urlsplit

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from intakt.secret_values import Secret
from intakt.sources.base import Source
from intakt.sources.tls import Tls

Count = Annotated[int, Meta(ge=1, le=10**9)]
Seconds = Annotated[float, Meta(gt=0, le=10**8)]
Preset = Literal["ckan", "arcgis", "wfs", "opendatasoft"]
Paging = Literal["none", "link", "offset", "page", "cursor"]
PAGING = ("paging", "next", "total", "page_param", "size_param", "page_size", "first_page")
SINCE = "{since}"


class OAuth(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The client credentials grant or, with a `refresh_token`, that one."""

    token_url: str
    client_id: str
    client_secret: Secret | None = None
    refresh_token: Secret | None = None
    token_file: Path | None = None
    """Where the tokens that take its place are kept; by default in Intakt's home."""
    send_as: Literal["basic", "form"] = "basic"
    params: dict[str, str] = field(default_factory=dict)
    """Such as `scope` or `audience`."""

    def __post_init__(self) -> None:
        _check_address("token_url", self.token_url)
        if not (self.client_secret or self.refresh_token):
            raise ValueError("it needs `client_secret`, `refresh_token` or both")


class Incremental(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    field: str
    param: str | None = None
    start: str | None = None
    overlap: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    """In seconds for times."""
    format: str | None = None
    """For the parameter, where it is not written as the field is: `epoch`, `epoch_ms` or one for strftime."""


class Dependent(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A request for each record. It pages as its parent does, unless it states `paging`."""

    url: str
    params: dict[str, str] = field(default_factory=dict)
    body: dict[str, Any] | None = None
    records: str | None = None
    paging: Paging | None = None
    next: str | None = None
    total: str | None = None
    page_param: str | None = None
    size_param: str | None = None
    page_size: Count | None = None
    first_page: Annotated[int, Meta(ge=0)] | None = None
    dependent: dict[str, "Dependent"] = field(default_factory=dict)


class HttpSettings(Source, frozen=True, kw_only=True):
    conditional = True

    url: str
    params: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body: dict[str, Any] | None = None
    """With one, the request is a POST."""
    token: Secret | None = None
    token_header: str | None = None
    token_prefix: str | None = None
    token_param: str | None = None
    user: str | None = None
    password: Secret | None = None
    oauth: OAuth | None = None
    tls: Tls | None = None
    preset: Preset | None = None
    dataset: str | None = None
    paging: Paging | None = None
    records: str | None = None
    next: str | None = None
    total: str | None = None
    page_param: str | None = None
    size_param: str | None = None
    page_size: Count | None = None
    first_page: Annotated[int, Meta(ge=0)] | None = None
    page_in: Literal["body", "query"] = "body"
    """Where a POST says which page it wants."""
    recheck: bool = True
    incremental: Incremental | None = None
    dependent: dict[str, Dependent] = field(default_factory=dict)
    concurrency: Annotated[int, Meta(ge=1, le=64)] = 4
    requests_per_second: Annotated[float, Meta(gt=0, le=10**6)] | None = None
    max_pages: Count = 100_000
    attempts: Annotated[int, Meta(ge=1, le=100)] = 5
    timeout_seconds: Seconds = 30
    max_wait_seconds: Seconds = 900
    poll_seconds: Seconds = 3600

    def __post_init__(self) -> None:
        _check_address("url", self.url)
        self._check_login()
        self._check_paging()
        if self.incremental and not self.incremental.param and SINCE not in repr((self.params, self.body)):
            raise ValueError(f"`incremental` needs `param`, or {SINCE} in `params` or `body`")
        for name in self.dependent:
            try:
                self.plan_of(name).__post_init__()
            except ValueError as error:
                raise ValueError(f"dependent {name}: {error}") from None

    def plan_of(self, name: str) -> "HttpSettings":
        """A dependent request's settings, with all that it takes from these."""
        own = self.dependent[name]
        stated = {part: value for part, value in asdict(own).items() if value is not None}
        unpaged: dict[str, Any] = dict.fromkeys(PAGING) if own.paging else {}
        url = below(urljoin(self.url, "/") if own.url.startswith("/") else self.url, own.url)
        if urlsplit(url)[:2] != urlsplit(self.url)[:2]:
            raise ValueError("its `url` must lie on the same server")
        return replace(self, **{**unpaged, "body": None, **stated, "url": url, "incremental": None})

    def options(self) -> dict[str, str]:
        path = "result.records" if self.preset == "ckan" else self.records
        return {"records_path": path} if path else {}

    def _check_login(self) -> None:
        if sum(map(bool, (self.token, self.user, self.oauth))) > 1:
            raise ValueError("give only one of `token`, `user` and `oauth`")
        if self.password and not self.user:
            raise ValueError("`password` needs `user`")
        if (self.token_header or self.token_prefix or self.token_param) and not self.token:
            raise ValueError("`token_header`, `token_prefix` and `token_param` need `token`")
        if self.token_param and (self.token_header or self.token_prefix):
            raise ValueError("the token goes in a header or in `token_param`, and not in both")
        if any(name.lower().endswith("authorization") for name in self.headers):
            raise ValueError("`headers` holds a credential. Take it out and add `token: {env: NAME}`")

    def _check_paging(self) -> None:
        names = ("paging", "records", "next", "total", "page_param", "size_param", "body", "incremental", "dependent")
        own = [name for name in names if getattr(self, name)]
        if self.preset and own:
            raise ValueError(f"a preset does its own paging, so leave out `{own[0]}`")
        if (self.preset in ("ckan", "wfs", "opendatasoft")) != bool(self.dataset):
            raise ValueError("the presets ckan, wfs and opendatasoft need `dataset`, and nothing else takes it")
        if self.paging == "cursor" and not self.next:
            raise ValueError("paging by cursor needs `next`, the way to the next page's cursor in a reply")
        for name, kinds in (("next", ("link", "cursor")), ("page_param", ("offset", "page", "cursor"))):
            if name in own and self.paging not in kinds:
                raise ValueError(f"`{name}` needs `paging`, by {' or '.join(kinds)}")
        if self.first_page is not None and self.paging not in ("page", "offset"):
            raise ValueError("`first_page` needs `paging`, by page or offset")
        if self.page_size and not (self.paging or self.preset):
            raise ValueError("`page_size` needs `paging`")
        if self.size_param and not self.page_size:
            raise ValueError("`size_param` needs `page_size`")


def below(base: str, url: str) -> str:
    return url if "://" in url else f"{base.partition('?')[0].rstrip('/')}/{url.lstrip('/')}"


def _check_address(setting: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ValueError(f"`{setting}` is an address such as https://example.org/data.csv")
    if "@" in parts.netloc:
        raise ValueError(f"`{setting}` holds a log-in. Take it out and add `user` and `password: {{env: NAME}}`")
