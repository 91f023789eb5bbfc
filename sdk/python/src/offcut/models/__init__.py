"""What calls take and give. Times are aware, and in UTC."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

from ._administration import Applied as Applied
from ._administration import Change as Change
from ._administration import ChangedSetting as ChangedSetting
from ._administration import Enqueued as Enqueued
from ._administration import Examination as Examination
from ._administration import Finding as Finding
from ._administration import Imported as Imported
from ._administration import IssuedToken as IssuedToken
from ._administration import LeastRights as LeastRights
from ._administration import Migration as Migration
from ._administration import Role as Role
from ._administration import Token as Token
from ._administration import Webhook as Webhook
from ._administration import WebhookFormat as WebhookFormat
from ._administration import WebhookTest as WebhookTest
from ._census import Census as Census
from ._census import CensusFolder as CensusFolder
from ._census import FileAmount as FileAmount
from ._census import KeepingColumn as KeepingColumn
from ._census import MissingFile as MissingFile
from ._costs import Bill as Bill
from ._costs import ClassReport as ClassReport
from ._costs import Comparison as Comparison
from ._costs import Forecast as Forecast
from ._sources import Sample as Sample
from ._sources import Source as Source
from ._sources import SourcePart as SourcePart
from ._sources import SourcePolicy as SourcePolicy
from ._trash import Emptied as Emptied
from ._trash import Receipt as Receipt
from ._trash import Release as Release
from ._trash import Remaining as Remaining
from ._trash import Restoration as Restoration
from ._trash import TrashEntry as TrashEntry

Count = int | Literal["unlimited"]
HistoryExport = Literal["optional", "required"]
Kind = Literal["full", "differential", "incremental"]
Mode = Literal["report", "enforce", "paused"]
OnExpiry = Literal["delete", "archive"]
Pick = Literal["first", "last"]
RunState = Literal["queued", "running", "held", "succeeded", "partial", "failed", "cancelled"]
SuspectBelow = int | Literal["off"]
TableState = Literal["claimed", "live", "dropped", "abandoned"]
Tier = Literal["cool", "cold", "archive"]


@dataclass(frozen=True)
class Environment:
    name: str
    root: str
    options: dict[str, str]
    schedule: str | None
    timezone: str
    next_slot: datetime | None
    mode: Mode
    brake: int | None
    undo: str
    delete_rate: int | None
    price_per_gb_month: float | None
    storage_class: str
    created_at: datetime
    deleted_at: datetime | None
    restorable_until: datetime | None
    trash: str | None = None
    classes: dict[Tier, str] = field(default_factory=dict)
    old_versions: str | None = None
    stale_uploads: str | None = None
    history: str | None = None
    history_export: HistoryExport = "optional"
    history_exported_until: datetime | None = None


@dataclass(frozen=True)
class Policy:
    name: str
    keep_within: str | None
    keep_last: Count | None
    keep_hourly: Count | None
    keep_daily: Count | None
    keep_weekly: Count | None
    keep_monthly: Count | None
    keep_yearly: Count | None
    pick: Pick
    max_age: str | None
    timezone: str
    suspect_below: SuspectBelow = 10
    cool_after: str | None = None
    cold_after: str | None = None
    archive_after: str | None = None
    on_expiry: OnExpiry = "delete"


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


@dataclass(frozen=True)
class Share:
    count: int
    bytes: int


@dataclass(frozen=True)
class Totals:
    keep: int
    delete: int
    bytes_kept: int
    bytes_to_delete: int
    backups: int
    backups_to_delete: int
    kept_by: dict[str, Share]
    early_deletion_usd: float
    to_trash: int = 0
    bytes_to_trash: int = 0
    to_move: int = 0
    bytes_to_move: int = 0
    move_cost_usd: float = 0
    move_savings_usd: float = 0


@dataclass(frozen=True)
class PlanItem:
    kind: Literal["backup", "table", "leftover", "trash", "versions", "uploads", "unreferenced"]
    site: str | None
    name: str | None
    location: str
    action: Literal["keep", "delete"]
    reason: str
    rule: str
    bytes: int | None
    taken_at: datetime | None
    policy: str | None = None
    to_trash: bool = False
    move_to: Tier | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Plan:
    as_of: datetime
    totals: Totals
    warnings: list[str]
    failures: list[str]
    items: list[PlanItem]
    not_freed_because: str | None = None
    unreferenced: Census | None = None


@dataclass(frozen=True)
class Deletion:
    location: str
    state: str
    cause: str
    reason: str
    run: str | None
    files_deleted: int
    bytes_deleted: int
    note: str | None
    started_at: datetime
    ended_at: datetime | None
    files_trashed: int = 0
    bytes_trashed: int = 0
    trashed_until: datetime | None = None
    restored_at: datetime | None = None


@dataclass(frozen=True)
class Explanation:
    location: str
    record: PlanItem | None
    until: datetime | None
    used_by: list[str]
    deletions: list[Deletion]
    problem: str | None = None
    in_trash: TrashEntry | None = None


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


@dataclass(frozen=True)
class OrphanedLocation:
    location: str
    files: int
    bytes: int
    newest_file_at: datetime | None
    recent: bool
    deleted: bool
    files_deleted: int
    bytes_deleted: int
    kept_because: str | None
    failed: bool
    files_trashed: int = 0
    bytes_trashed: int = 0
    trashed_until: datetime | None = None


@dataclass(frozen=True)
class OrphanedLocations:
    environment: str
    older_than_days: int
    complete: bool
    not_freed_because: str | None
    locations: list[OrphanedLocation]
    warnings: list[str]


@dataclass(frozen=True)
class DeletedTotals:
    """`bytes_not_freed` is the part of `bytes_deleted` that the store held on to."""

    files_deleted: int
    bytes_deleted: int
    bytes_not_freed: int


@dataclass(frozen=True)
class Day(DeletedTotals):
    day: date
    stored_bytes: int | None
    without_cleanup_bytes: int | None
    bytes_by_cause: dict[str, int]


@dataclass(frozen=True)
class CauseReport(DeletedTotals):
    cause: str


@dataclass(frozen=True)
class Price:
    usd_per_gb_month: float
    default: bool
    storage_class: str
    minimum_days: int


@dataclass(frozen=True)
class Unrecorded:
    files: int
    bytes: int
    orphaned_directories: int
    orphaned_bytes: int


@dataclass(frozen=True)
class EnvironmentReport(DeletedTotals):
    name: str
    mode: Mode | None
    price: Price | None
    stored_bytes: int | None
    scanned_at: datetime | None
    bytes_by_cause: dict[str, int]
    bytes_due: int
    monthly_savings_usd: float
    early_deletion_usd: float
    unrecorded: Unrecorded
    trash_bytes: int = 0
    unreferenced: Census | None = None


@dataclass(frozen=True)
class Kept:
    rule: str
    count: int
    bytes: int


@dataclass(frozen=True)
class SiteReport:
    environment: str
    site: str
    policy: str | None
    backups: int
    bytes: int


@dataclass(frozen=True)
class ProjectedPoint:
    day: date
    stored_bytes: int
    without_cleanup_bytes: int
    monthly_savings_usd: float


@dataclass(frozen=True)
class Projection:
    points: list[ProjectedPoint]
    assumptions: list[str]


@dataclass(frozen=True)
class Attention:
    urgency: Literal["problem", "advice"]
    environment: str | None
    message: str
    command: str | None


@dataclass(frozen=True)
class Report(DeletedTotals):
    """Every figure in dollars is an estimate."""

    generated_at: datetime
    environment: str | None
    stored_bytes: int | None
    monthly_savings_usd: float
    early_deletion_usd: float
    unrecorded: Unrecorded
    attention: list[Attention]
    environments: list[EnvironmentReport]
    causes: list[CauseReport]
    kept: list[Kept]
    largest_sites: list[SiteReport]
    runs: list[Run]
    projection: Projection
    days: list[Day]
    trash_files: int = 0
    trash_bytes: int = 0
    bill: Bill | None = None
