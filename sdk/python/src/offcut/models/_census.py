"""What a search found under the prefix of a source's `[unreferenced]` part."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class FileAmount:
    files: int
    bytes: int


@dataclass(frozen=True)
class CensusFolder:
    """A folder directly under the prefix, or an Iceberg table."""

    name: str
    in_use: FileAmount
    waiting: FileAmount
    due: FileAmount
    spared: FileAmount
    spared_because: str | None


@dataclass(frozen=True)
class KeepingColumn:
    column: str
    files: int
    only_here: int


@dataclass(frozen=True)
class MissingFile:
    named_by: str
    path: str


@dataclass(frozen=True)
class Census:
    """While `doubt` is set, no unreferenced file is deleted."""

    searched_at: datetime
    prefix: str
    doubt: str | None
    folders: list[CensusFolder]
    kept_by: list[KeepingColumn]
    missing_count: int
    missing: list[MissingFile]
    not_searched: list[str]
    warnings: list[str]
