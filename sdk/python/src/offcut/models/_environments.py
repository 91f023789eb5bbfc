"""Environments, and the policies that their sites follow."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ._plans import Tier

Count = int | Literal["unlimited"]
HistoryExport = Literal["optional", "required"]
Mode = Literal["report", "enforce", "paused"]
OnExpiry = Literal["delete", "archive"]
Pick = Literal["first", "last"]
SuspectBelow = int | Literal["off"]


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
