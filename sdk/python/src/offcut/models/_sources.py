"""What a source gives."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ._census import Census


@dataclass(frozen=True)
class SourcePart:
    """`number` is 0 for `[backups]`. The `[[references]]` parts count from 1."""

    number: int
    table: str
    rows: int
    located: int
    inside_root: int
    looked_for: int
    found: int
    missing_examples: list[str]


@dataclass(frozen=True)
class SourcePolicy:
    name: str
    rules: str
    sites: int


@dataclass(frozen=True)
class Sample:
    site: str | None
    location: str
    taken_at: datetime | None
    status: str | None
    exists: bool | None
    part: int


@dataclass(frozen=True)
class Source:
    """Only setting a source fills `samples`."""

    environment: str
    definition: dict[str, Any]
    set_at: datetime
    read_at: datetime
    sites: int
    backups: int
    references: int
    problem_count: int
    problems: list[str]
    samples: list[Sample]
    warnings: list[str]
    parts: list[SourcePart]
    policies: list[SourcePolicy]
    may_insert: bool | None = None
    cascades: list[str] | None = None
    unreferenced: Census | None = None
