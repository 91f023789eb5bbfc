"""What a run would do, and why a location stays or went."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ._census import Census
from ._trash import TrashEntry

Tier = Literal["cool", "cold", "archive"]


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
