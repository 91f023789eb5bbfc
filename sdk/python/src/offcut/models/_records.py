"""Sites, backups, holds and tables."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Kind = Literal["full", "differential", "incremental"]
TableState = Literal["claimed", "live", "dropped", "abandoned"]


@dataclass(frozen=True)
class Site:
    name: str
    policy: str | None
    backups: int
    bytes: int
    newest_backup_at: datetime | None
    size_accepted_until: datetime | None = None
    retired_at: datetime | None = None
    ends_at: datetime | None = None


@dataclass(frozen=True)
class NewBackup:
    """`policy` is for a site that has none: it never replaces one."""

    site: str
    location: str
    taken_at: datetime | str
    policy: str | None = None
    status: str = "done"
    bytes: int | None = None
    kind: Kind | None = None
    parent: str | None = None


@dataclass(frozen=True)
class Backup:
    site: str
    location: str
    taken_at: datetime
    status: str
    bytes: int | None
    kind: Kind | None = None
    parent: str | None = None


@dataclass(frozen=True)
class Recorded:
    added: int
    updated: int
    unchanged: int


@dataclass(frozen=True)
class Covers:
    """`files` is None if Offcut could not look in storage."""

    records: int
    files: bool | None


@dataclass(frozen=True)
class Hold:
    """A hold on a site has an empty `location`. Only a new hold has `warning`, `covers` and `suggestion`."""

    location: str
    reason: str
    principal: str
    created_at: datetime
    warning: str | None
    site: str | None = None
    covers: Covers | None = None
    suggestion: dict[str, str] | None = None


@dataclass(frozen=True)
class Table:
    """`url` is absolute, and `location` is relative to the root."""

    name: str
    state: TableState
    location: str
    url: str
    managed: bool
    purge_after: datetime | None
    dropped_at: datetime | None
    created_at: datetime
