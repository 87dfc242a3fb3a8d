"""The settings of the source `http`."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from intakt.secret_values import Secret
from intakt.sources.base import Source
from intakt.sources.tls import Tls

Count = Annotated[int, Meta(ge=1, le=10**9)]
Seconds = Annotated[float, Meta(gt=0, le=10**8)]
Preset = Literal["ckan", "arcgis", "wfs", "opendatasoft"]


class OAuth(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The client credentials grant."""

    token_url: str
    client_id: str
    client_secret: Secret
    send_as: Literal["basic", "form"] = "basic"
    params: dict[str, str] = field(default_factory=dict)
    """Such as `scope` or `audience`."""

    def __post_init__(self) -> None:
        _check_address("token_url", self.token_url)


class HttpSettings(Source, frozen=True, kw_only=True):
    conditional = True

    url: str
    params: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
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
    paging: Literal["link", "offset", "cursor"] | None = None
    records: str | None = None
    next: str | None = None
    total: str | None = None
    page_param: str | None = None
    size_param: str | None = None
    page_size: Count | None = None
    max_pages: Count = 100_000
    attempts: Annotated[int, Meta(ge=1, le=100)] = 5
    timeout_seconds: Seconds = 30
    max_wait_seconds: Seconds = 900
    poll_seconds: Seconds = 3600

    def __post_init__(self) -> None:
        _check_address("url", self.url)
        self._check_login()
        self._check_paging()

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
        own = [
            name for name in ("paging", "records", "next", "total", "page_param", "size_param") if getattr(self, name)
        ]
        if self.preset and own:
            raise ValueError(f"a preset does its own paging, so leave out `{own[0]}`")
        if (self.preset in ("ckan", "wfs", "opendatasoft")) != bool(self.dataset):
            raise ValueError("the presets ckan, wfs and opendatasoft need `dataset`, and nothing else takes it")
        if self.paging == "cursor" and not self.next:
            raise ValueError("paging by cursor needs `next`, the way to the next page's cursor in a reply")
        for name, kinds in (("next", ("link", "cursor")), ("page_param", ("offset", "cursor"))):
            if name in own and self.paging not in kinds:
                raise ValueError(f"`{name}` needs `paging`, by {' or '.join(kinds)}")
        if self.page_size and not (self.paging or self.preset):
            raise ValueError("`page_size` needs `paging`")
        if self.size_param and not self.page_size:
            raise ValueError("`size_param` needs `page_size`")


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
