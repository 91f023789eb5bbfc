"""Table directories that nothing owns."""

from dataclasses import dataclass
from datetime import datetime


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
