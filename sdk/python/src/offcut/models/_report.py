"""What was deleted, saved and kept."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from ._census import Census
from ._costs import Bill
from ._environments import Mode
from ._runs import Run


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
