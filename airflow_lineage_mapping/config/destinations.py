"""The ``destinations`` and ``forward_to`` parts of lineage.yaml.

Whatever can hold a key (a URL, a header, a transport's options) stays out of reprs and errors.
"""

from __future__ import annotations

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from airflow_lineage_mapping.config.base import (
    ConfigPath,
    Duration,
    Invalid,
    Model,
    Pattern,
    Size,
    Text,
    absolute,
)

ProfileName = Literal[
    "marquez",
    "datahub",
    "openmetadata",
    "atlan",
    "ibm",
    "collibra",
    "datazone",
    "dataplex",
    "datarentgen",
]
EventType = Literal["START", "RUNNING", "COMPLETE", "FAIL", "ABORT", "OTHER"]

# The stock http transport's spellings, so that its auth block can be pasted in.
_STOCK_KEYS = {
    **dict.fromkeys(("apiKey", "api_key", "clientSecret", "client_secret"), "key"),
    "clientId": "client_id",
    "tokenEndpoint": "token_endpoint",
    "grantType": "grant_type",
    "responseType": "response_type",
    "clientAuthMethod": "client_auth_method",
}
_EXCHANGE = {"token_endpoint"}
# Type of auth: the keys that it needs, and those that it may also have.
_AUTH_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "api_key": (set(), set()),
    "basic": ({"username"}, set()),
    "oauth2": ({"client_id", *_EXCHANGE}, {"scope", "client_auth_method"}),
    "jwt": (_EXCHANGE, {"grant_type", "response_type"}),
    "ibm_cpd": ({"username", *_EXCHANGE}, set()),
}
_KEY_SOURCES = ("key", "key_file", "conn_id")


def _url(text: str) -> str:
    fix = "write it in full, like https://catalog.example.com/api/v1/lineage."
    try:
        parts = urlsplit(text.strip())
        parts.port, (parts.hostname or "").encode("idna")
    except ValueError:
        raise Invalid("this URL has a bad host or port.", fix) from None
    if parts.scheme not in ("http", "https") or not parts.hostname or " " in parts.hostname:
        raise Invalid("this is not an http:// or https:// URL.", fix)
    return text


def _proxy(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise Invalid(
            "a proxy's URL must start with http:// or https://.",
            "write it like http://proxy:3128. Requests to an https catalog stay encrypted.",
        )
    return _url(text)


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", text, re.ASCII):
        raise Invalid("this is not a header name.", "write the name alone, like X-API-Key.")
    return text


def _header_value(text: str) -> str:
    if not (text.strip().isascii() and text.strip().isprintable()):
        raise Invalid("a header holds one line of ASCII text.", "remove the other characters.")
    return text.strip()


def _location(text: str, info: ValidationInfo) -> str:
    if "://" in text and not text.startswith("file://"):
        return text
    return str(absolute(Path(text.removeprefix("file://")), info))


def _positive(duration: timedelta) -> timedelta:
    if not timedelta(0) < duration <= timedelta(hours=1):
        raise Invalid("this must be above zero and at most 1h.", "write a time such as 10s.")
    return duration


def _names(value: object) -> object:
    items = [value] if isinstance(value, str) else value
    return [str(item).upper() for item in items] if isinstance(items, list) else items


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


Url = Annotated[str, AfterValidator(_url)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
Location = Annotated[Text, BeforeValidator(_path_as_text), AfterValidator(_location)]
Timeout = Annotated[Duration, AfterValidator(_positive)]
Concurrency = Annotated[int, Field(ge=1, le=256)]


class Auth(Model):
    type: Literal["api_key", "basic", "oauth2", "jwt", "ibm_cpd"] = "api_key"
    """api_key sends the key itself. oauth2, jwt and ibm_cpd exchange it for a token."""
    key: SecretStr | None = None
    """The API key, password or client secret. Write it as ${VARIABLE}."""
    key_file: ConfigPath | None = None
    """A file that holds the key. A change takes effect without a restart."""
    conn_id: Text | None = None
    """An Airflow connection. Its password is the key, its login the username or client id."""
    header: HeaderName | None = None
    """The header that carries the key or token. Default: Authorization, with the prefix Bearer."""
    prefix: HeaderValue | None = None
    """A word before the key, such as Bearer."""
    username: Text | None = None
    client_id: Text | None = None
    token_endpoint: Url | None = Field(None, repr=False)
    scope: Text | None = None
    client_auth_method: Literal["client_secret_basic", "client_secret_post"] | None = None
    grant_type: Text | None = None
    response_type: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_stock_spellings(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        return {_STOCK_KEYS.get(key, key): value for key, value in written.items()}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(getattr(self, source) is not None for source in _KEY_SOURCES) != 1:
            raise Invalid(
                "auth needs exactly one source for its key.", "set key, key_file or conn_id."
            )
        if self.key is not None and not self.key.get_secret_value().strip():
            raise Invalid("the key is empty.", "set it, or the variable that it names.", "key")
        needed, optional = _AUTH_KEYS[self.type]
        written = {key for key, value in self if value is not None}
        written -= {"type", "header", "prefix", *_KEY_SOURCES}
        if stray := sorted(written - needed - optional):
            users = [name for name, keys in _AUTH_KEYS.items() if stray[0] in keys[0] | keys[1]]
            fix = f"remove it, or set type to {' or '.join(users)}."
            raise Invalid(f"auth of type {self.type} does not use this.", fix, stray[0])
        if missing := needed - written - ({"username", "client_id"} if self.conn_id else set()):
            raise Invalid(f"auth of type {self.type} needs {min(missing)}.", "add it.")
        return self


class Tls(Model):
    ca_file: ConfigPath | None = None
    """PEM certificates to trust, beside the usual ones."""
    cert_file: ConfigPath | None = None
    """A PEM client certificate, with its private key unless key_file is set."""
    key_file: ConfigPath | None = None
    verify: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.key_file and not self.cert_file:
            raise Invalid("a private key needs its certificate.", "add cert_file.", "key_file")
        return self


class HttpEndpoint(Model):
    url: Url = Field(repr=False)
    """The whole endpoint, such as https://catalog.example.com/api/v1/lineage."""
    auth: Auth | None = None
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict, repr=False)
    tls: Tls = Field(default_factory=Tls)
    proxy: Annotated[str, AfterValidator(_proxy)] | None = Field(None, repr=False)
    """Default: the HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY variables."""
    gzip: bool = False
    timeout: Timeout = timedelta(seconds=10)
    """For the whole request, from connecting to the end of the reply."""


class Filter(Model):
    job: Pattern | None = None
    """Only jobs whose whole name matches."""
    namespace: Pattern | None = None
    """Only jobs whose whole namespace matches."""
    job_types: Annotated[list[Text] | None, BeforeValidator(_names)] = None
    """Only these kinds of job, such as DAG and TASK."""
    event_types: Annotated[list[EventType] | None, BeforeValidator(_names)] = None


class _Queued(Model):
    filter: Filter = Field(default_factory=Filter)
    profile: ProfileName | None = None
    """Shape events so that this catalog shows their lineage."""
    level: Literal["task", "dag"] = "task"
    """dag sends DAG runs alone, with the lineage of their tasks."""
    job_namespace: Text | None = None
    """Put every job in this namespace. For Atlan, the name of the connection."""

    @property
    def is_local(self) -> bool:
        """Whether what is delivered stays on this host."""
        return False


class HttpDestination(HttpEndpoint, _Queued):
    type: Literal["http"]
    concurrency: Concurrency = 100
    """The most requests in flight. Each belongs to a different run."""


class _Stored(_Queued):
    path: Location = Field(repr=False)
    """A local path, or an fsspec URL such as s3://bucket/lineage/."""
    storage_options: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Passed to fsspec."""

    @property
    def is_local(self) -> bool:
        return self.path.startswith("/")


class FileDestination(_Stored):
    type: Literal["file"]
    max_size: Annotated[Size, Field(gt=0)] = 100 * 1000**2
    """The size at which a local file is renamed and a new one begun."""
    keep: Annotated[int, Field(ge=0)] | None = None
    """How many renamed files to keep. Default: all."""


class FolderDestination(_Stored):
    type: Literal["folder"]


class TransportDestination(_Queued):
    type: Literal["openlineage"]
    transport: dict[str, Any] = Field(repr=False)
    """The configuration of any OpenLineage transport."""
    timeout: Timeout = timedelta(seconds=10)
    """How long to wait for an acknowledgement."""
    concurrency: Concurrency | None = None
    """The most events in flight. Default: 64 for Kafka, otherwise 1."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        kind = self.transport.get("type")
        if not isinstance(kind, str):
            raise Invalid("the transport has no type.", "add one: type: kafka.", "transport")
        if kind.startswith("airflow_lineage_mapping."):
            fix = "to pass events to another host, use forward_to."
            raise Invalid("this would send events back to the relay.", fix, "transport", "type")
        return self

    @property
    def is_local(self) -> bool:
        is_file = self.transport["type"] == "file"
        is_remote = "://" in str(self.transport.get("log_file_path")).removeprefix("file://")
        return self.transport["type"] in ("console", "noop") or (is_file and not is_remote)


Destination = Annotated[
    HttpDestination | FileDestination | FolderDestination | TransportDestination,
    Field(discriminator="type"),
]


def default_destinations(state_dir: Path) -> dict[str, Any]:
    """Nobody asked for this file as an archive, so it is held to about 500 MB."""
    return {"file": {"type": "file", "path": str(state_dir / "events.jsonl"), "keep": 4}}
