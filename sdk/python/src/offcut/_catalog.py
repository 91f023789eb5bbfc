"""Whether the catalog is a copy, adopting one, and what owning a root gives."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ._transport import Resource
from .models import Migration, Mode


@dataclass(frozen=True)
class CatalogStatus:
    copied_because: str | None
    last_entry_at: datetime | None
    last_entry_age_seconds: int | None


@dataclass(frozen=True)
class PausedEnvironment:
    name: str
    previous_mode: Mode


@dataclass(frozen=True)
class Adoption:
    copied_because: str
    last_entry_at: datetime | None
    last_entry_age_seconds: int | None
    paused: list[PausedEnvironment]
    claims_renewed: int
    dropped_tables_renewed: int


@dataclass(frozen=True)
class OwnedRoot:
    environment: str
    root: str
    installation: str
    change: Literal["owned", "taken_over", "unchanged"]
    taken_over_because: str | None
    warnings: list[str]


class Catalog(Resource):
    def get(self) -> CatalogStatus:
        """Whether the catalog is a copy, and how old its last entry is."""
        return self._transport.call(CatalogStatus, "GET", "/catalog")

    def adopt(self, *, keep_modes: bool = False) -> Adoption:
        """Lets a restored, moved or upgraded catalog delete again, and pauses every environment."""
        return self._transport.call(Adoption, "POST", "/catalog/adopt", body={"keep_modes": keep_modes})

    def migrate(self) -> Migration:
        """Applies the migrations of the server's release, and gives the schema's version."""
        return self._transport.call(Migration, "POST", "/catalog/migrate", repeatable=True)
