"""Environments, their sources, their plans and their orphaned locations."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import Any, Literal

from ._catalog import OwnedRoot
from ._decode import decode
from ._transport import PAGE_SIZE, Resource, given, under
from .models import (
    Environment,
    Explanation,
    HistoryExport,
    LeastRights,
    Mode,
    OrphanedLocations,
    Plan,
    Source,
    Tier,
)

Off = Literal["off"]


def _settings(**settings: Any) -> dict[str, Any]:
    """None leaves a setting alone, so it takes "off" to send the null that turns one off."""
    can_be_off = (
        "schedule",
        "brake",
        "trash",
        "delete_rate",
        "price_per_gb_month",
        "old_versions",
        "stale_uploads",
        "history",
    )
    return {name: None if name in can_be_off and v == "off" else v for name, v in given(**settings).items()}


class Environments(Resource):
    def list(self) -> Iterator[Environment]:
        return self._transport.items(Environment, "/environments")

    def get(self, name: str) -> Environment:
        return self._transport.call(Environment, "GET", under(name))

    def create(self, name: str, root: str | PathLike[str], **settings: Any) -> Environment:
        """Takes the settings that `update` does. A path is one on the server."""
        body = _settings(name=name, root=root, **settings)
        return self._transport.call(Environment, "POST", "/environments", body=body)

    def update(
        self,
        name: str,
        *,
        root: str | PathLike[str] | None = None,
        options: Mapping[str, str] | None = None,
        schedule: str | None = None,
        timezone: str | None = None,
        mode: Mode | None = None,
        brake: int | Off | None = None,
        undo: str | None = None,
        trash: str | None = None,
        delete_rate: int | Off | None = None,
        price_per_gb_month: float | Off | None = None,
        storage_class: str | None = None,
        classes: Mapping[Tier, str] | None = None,
        old_versions: str | None = None,
        stale_uploads: str | None = None,
        history: str | None = None,
        history_export: HistoryExport | None = None,
    ) -> Environment:
        body = _settings(
            root=root,
            options=None if options is None else dict(options),
            schedule=schedule,
            timezone=timezone,
            mode=mode,
            brake=brake,
            undo=undo,
            trash=trash,
            delete_rate=delete_rate,
            price_per_gb_month=price_per_gb_month,
            storage_class=storage_class,
            classes=None if classes is None else dict(classes),
            old_versions=old_versions,
            stale_uploads=stale_uploads,
            history=history,
            history_export=history_export,
        )
        return self._transport.call(Environment, "PATCH", under(name), body=body, repeatable=True)

    def pause(self, name: str) -> Environment:
        """Stops all deleting. An admin of just this environment may."""
        return self._transport.call(Environment, "POST", under(name, "/pause"), repeatable=True)

    def delete(self, name: str) -> Environment:
        """Drops its tables, and starts its undo period."""
        return self._transport.call(Environment, "DELETE", under(name))

    def restore(self, name: str) -> Environment:
        return self._transport.call(Environment, "POST", under(name, "/restore"))

    def forget(self, name: str) -> Environment:
        return self._transport.call(Environment, "POST", under(name, "/forget"))

    def own(self, name: str, *, take_over: bool = False) -> OwnedRoot:
        """Writes an owner file in its root. The server needs OFFCUT_INSTALLATION."""
        return self._transport.call(OwnedRoot, "POST", under(name, "/own"), body={"take_over": take_over})

    def rights(self, name: str) -> LeastRights:
        """The least IAM policy or roles that its settings need."""
        return self._transport.call(LeastRights, "GET", under(name, "/rights"))

    def plan(self, name: str, *, site: str | None = None, as_of: datetime | str | None = None) -> Plan:
        """What a run would keep and delete, with every item."""
        pages = self._transport.pages(under(name, "/plan"), site=site, as_of=as_of, limit=PAGE_SIZE)
        whole = next(pages)
        whole["items"] += [item for page in pages for item in page["items"]]
        return decode(Plan, whole)

    def why(self, name: str, location: str) -> Explanation:
        """What keeps a location and until when, or which run deleted it and why."""
        return self._transport.call(Explanation, "GET", under(name, "/why"), query={"location": location})

    def orphaned_locations(
        self, name: str, *, older_than_days: int = 30, trust_source: bool = False
    ) -> OrphanedLocations:
        """Lists the table directories that no record owns, in as many requests as it takes."""
        query = given(older_than_days=older_than_days, trust_source=trust_source or None)
        pages = [*self._transport.pages(under(name, "/orphaned-locations"), **query)]
        warnings = [*dict.fromkeys(warning for page in pages for warning in page.get("warnings", []))]
        locations = [location for page in pages for location in page["locations"]]
        locations.sort(key=lambda location: location["location"])
        return decode(OrphanedLocations, {**pages[-1], "locations": locations, "warnings": warnings})

    def delete_orphaned_locations(
        self,
        name: str,
        *,
        older_than_days: int = 30,
        allow_empty_catalog: bool = False,
        trust_source: bool = False,
        locations: Sequence[str] | None = None,
    ) -> OrphanedLocations:
        """Deletes for about 20 seconds. While the result is not `complete`, call it again.

        With `locations`, only those may go.
        """
        body = {"older_than_days": older_than_days, "allow_empty_catalog": allow_empty_catalog}
        body |= given(trust_source=trust_source or None, locations=locations)
        route = under(name, "/orphaned-locations/delete")
        return self._transport.call(OrphanedLocations, "POST", route, body=body)


class Sources(Resource):
    def get(self, environment: str) -> Source:
        return self._transport.call(Source, "GET", under(environment, "/source"))

    def set(self, environment: str, toml: str) -> Source:
        """Checks the text of a source file against its database or bucket, and puts it in force."""
        # Never repeated: setting it again accepts that a source has lost all its references.
        return self._transport.call(Source, "PUT", under(environment, "/source"), body={"toml": toml})

    def remove(self, environment: str) -> Source:
        """No row and no file is deleted, but nothing protects them any more."""
        return self._transport.call(Source, "DELETE", under(environment, "/source"))
