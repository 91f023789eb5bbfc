"""Runs, and the audit log that they write."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ._plans import Totals

RunState = Literal["queued", "running", "held", "succeeded", "partial", "failed", "cancelled"]


@dataclass(frozen=True)
class Run:
    id: str
    environment: str
    trigger: Literal["schedule", "manual", "queue"]
    slot: datetime | None
    as_of: datetime
    state: RunState
    principal: str
    sites: list[str]
    approved: bool
    report_only: bool
    held_because: str | None
    plan: Totals | None
    records_deleted: int
    files_deleted: int
    bytes_deleted: int
    not_freed_because: str | None
    warning_count: int
    warnings: list[str]
    failure_count: int
    failures: list[str]
    retrying_because: str | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    missing: int = 0
    suspect: int = 0
    files_trashed: int = 0
    bytes_trashed: int = 0
    trashed_until: datetime | None = None
    files_moved: int = 0
    bytes_moved: int = 0
    versions_deleted: int = 0
    uploads_aborted: int = 0
    key: str | None = None


@dataclass(frozen=True)
class Folding:
    """`kept` counts the deletions that are old enough and stay, by what needs them."""

    before: datetime | None
    deletions: int
    entries: int
    kept: dict[str, int]


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: datetime
    event: str
    environment: str | None
    principal: str
    detail: dict[str, Any]
