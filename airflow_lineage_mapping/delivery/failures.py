"""The ways in which sending an event fails, and how long to wait before the next try."""

from __future__ import annotations

import random
import re
from collections.abc import Collection
from enum import Enum, auto
from urllib.parse import unquote, urlsplit

from airflow_lineage_mapping.event.credentials import is_credential_name
from airflow_lineage_mapping.event.masking import mask_text

# A backlog starts to leave at most this many seconds after its catalog recovers.
MAX_BACKOFF = 15.0
_FIRST_BACKOFF = 0.5
_LONGEST_REASON = 1000
_GENERATED = re.compile(r"(?=.*\d).{12,}|[A-Za-z]{20,}")
# Options that may hold a credential, though their names do not say so.
_MAY_HOLD_ONE = ("key", "headers", "connection_string")


class FailureScope(Enum):
    # No event would have fared better: no connection, no credential, a full disk.
    DESTINATION = auto()
    # The catalog asks for fewer requests.
    RATE = auto()
    # An outage or this one event; either way it is tried until it goes through.
    UNKNOWN = auto()
    # As UNKNOWN, but some catalogs answer so for good to an event that they cannot read.
    PERHAPS_EVENT = auto()


class Failure(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Retry(Failure):
    """Not delivered; try again, but not within ``after`` seconds."""

    def __init__(
        self, reason: str, after: float | None = None, scope: FailureScope = FailureScope.UNKNOWN
    ) -> None:
        super().__init__(reason)
        self.after, self.scope = after, scope


class MissingCredential(Retry):
    def __init__(self, conn_id: str) -> None:
        super().__init__(
            f'waiting for the Airflow connection "{conn_id}", which the next task hands over',
            scope=FailureScope.DESTINATION,
        )
        self.conn_id = conn_id


class Refused(Failure):
    """The destination will never take this event as it is."""


class Unused(Failure):
    """Delivered, but the catalog says that it made nothing of the event."""


def backoff(attempt: int) -> float:
    """Seconds to wait after this many failures in a row."""
    longest = min(MAX_BACKOFF, _FIRST_BACKOFF * 2.0 ** min(attempt - 1, 16))
    return random.uniform(longest / 2, longest)


def safe_reason(text: str, secrets: Collection[str] = ()) -> str:
    """One short line without keys. It is cut after masking, or half a key could remain."""
    masked = mask_text(text, secrets).replace("\0", "")
    return " ".join(masked.split())[:_LONGEST_REASON].encode(errors="replace").decode()


def reason_of(error: BaseException, secrets: Collection[str] = ()) -> str:
    # SQLAlchemy's own text adds the whole statement to the driver's.
    cause = getattr(error, "orig", None) or error
    return safe_reason(f"{type(cause).__name__}: {cause}".removesuffix(": "), secrets)


def secrets_in(options: object, is_secret: bool = False) -> set[str]:
    """The values in another library's options whose names suggest a key."""
    if isinstance(options, dict):
        found = (secrets_in(v, is_secret or _names_secret(str(k), v)) for k, v in options.items())
        return set().union(*found)
    if isinstance(options, list):
        return set().union(*(secrets_in(value, is_secret) for value in options))
    if not isinstance(options, str):
        return set()
    if is_secret:
        return {options, *options.split()[-1:]} if len(options) > 3 else set()
    return secrets_in_url(options) if "://" in options or "?" in options else set()


def _names_secret(name: str, value: object) -> bool:
    # An "auth" block also says which kind it is, and that word may stand in an error.
    if name == "auth" and isinstance(value, dict):
        return False
    return is_credential_name(name) or name.lower().endswith(_MAY_HOLD_ONE)


def secrets_in_url(url: str) -> set[str]:
    """The parts that could be keys: a password, the query's values, generated path segments."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return {url}
    values = (pair.partition("=")[2] or pair for pair in parts.query.split("&"))
    found = {value for value in values if len(value) >= 6}
    found |= {part for part in parts.path.split("/") if _GENERATED.fullmatch(part)}
    found |= {parts.password or parts.username or ""} - {""}
    return found | set(map(unquote, found))
