"""Backups, and the sites, policies and holds that decide how long they stay."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Literal

from ._transport import Resource, given, under
from .models import (
    Backup,
    Comparison,
    Count,
    Hold,
    Imported,
    Kind,
    NewBackup,
    OnExpiry,
    OrphanedLocations,
    Pick,
    Policy,
    Receipt,
    Recorded,
    Site,
    SuspectBelow,
)


class Backups(Resource):
    def add(
        self,
        environment: str,
        site: str,
        location: str,
        *,
        taken_at: datetime | str,
        policy: str | None = None,
        status: str = "done",
        bytes: int | None = None,
        kind: Kind | None = None,
        parent: str | None = None,
    ) -> Backup:
        """Records a backup. Adding a location again updates its record.

        What it needs stays with it: its `parent`, or else the earlier backups that its `kind` implies.
        """
        body = given(**vars(NewBackup(site, location, taken_at, policy, status, bytes, kind, parent)))
        return self._transport.call(
            Backup, "POST", under(environment, "/backups"), body=body, repeatable=True
        )

    def add_many(self, environment: str, backups: Iterable[NewBackup]) -> Recorded:
        """Records up to 10,000 backups: all of them or none."""
        body = {"backups": [given(**vars(backup)) for backup in backups]}
        route = under(environment, "/backups/bulk")
        return self._transport.call(Recorded, "POST", route, body=body, repeatable=True)

    def import_file(
        self,
        environment: str,
        file: str | PathLike[str],
        *,
        policy: str | None = None,
        timezone: str | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
    ) -> Imported:
        """Records every backup in a file of CSV or JSON Lines, or none."""
        query = {"policy": policy, "timezone": timezone, "date_order": date_order}
        route = under(environment, "/backups/import")
        return self._transport.call(Imported, "POST", route, query=query, file=Path(file).read_bytes())

    def list(self, environment: str, *, site: str | None = None) -> Iterator[Backup]:
        return self._transport.items(Backup, under(environment, "/backups"), site=site)

    def remove(self, environment: str, location: str) -> Backup:
        """Forgets the record, and leaves the file."""
        route = under(environment, "/backups")
        return self._transport.call(Backup, "DELETE", route, query={"location": location})

    def unrecorded(
        self, environment: str, prefix: str, *, older_than_days: int = 30, trust_source: bool = False
    ) -> OrphanedLocations:
        """Lists the files under a prefix that no record or reference uses."""
        query = given(prefix=prefix, older_than_days=older_than_days, trust_source=trust_source or None)
        return self._transport.call(
            OrphanedLocations, "GET", under(environment, "/unrecorded-files"), query=query
        )

    def delete_unrecorded(
        self,
        environment: str,
        prefix: str,
        *,
        older_than_days: int = 30,
        trust_source: bool = False,
        locations: Sequence[str] | None = None,
    ) -> OrphanedLocations:
        """With `locations`, only those may go."""
        body = given(
            prefix=prefix, older_than_days=older_than_days, trust_source=trust_source, locations=locations
        )
        route = under(environment, "/unrecorded-files/delete")
        return self._transport.call(OrphanedLocations, "POST", route, body=body)


class Sites(Resource):
    def list(self, environment: str) -> Iterator[Site]:
        return self._transport.items(Site, under(environment, "/sites"))

    def get(self, environment: str, site: str) -> Site:
        return self._transport.call(Site, "GET", under(environment, "/site"), query={"site": site})

    def set(self, environment: str, site: str, *, policy: str, confirm: bool = False) -> Site:
        """Raises ConflictError if the policy expires more backups, unless `confirm` is set."""
        body = {"name": site, "policy": policy, "confirm": confirm}
        return self._transport.call(Site, "PUT", under(environment, "/site"), body=body, repeatable=True)

    def accept_size(self, environment: str, site: str) -> Site:
        """Takes the site's backups so far as sound, although they are far smaller than its earlier ones."""
        route = under(environment, "/site/accept-size")
        return self._transport.call(Site, "POST", route, query={"site": site})

    def retire(self, environment: str, site: str, *, after: str) -> Site:
        """The site keeps its backups under its policy for a span such as "30d", and then loses them all."""
        body = {"site": site, "after": after}
        return self._transport.call(Site, "POST", under(environment, "/site/retire"), body=body)

    def unretire(self, environment: str, site: str) -> Site:
        route = under(environment, "/site/unretire")
        return self._transport.call(Site, "POST", route, query={"site": site}, repeatable=True)

    def erase(self, environment: str, site: str, *, prefix: str | None = None) -> Receipt:
        """Deletes its backups for good, with their trash and old versions, and every file under `prefix`.

        Call it again until the receipt is `complete`, and then read its `remaining`.
        """
        body = given(site=site, prefix=prefix)
        return self._transport.call(Receipt, "POST", under(environment, "/site/erase"), body=body)

    def remove(self, environment: str, site: str) -> Site:
        """Forgets a site that has no backups."""
        return self._transport.call(Site, "DELETE", under(environment, "/site"), query={"site": site})


class Policies(Resource):
    def list(self) -> Iterator[Policy]:
        return self._transport.items(Policy, "/policies")

    def get(self, name: str) -> Policy:
        return self._transport.call(Policy, "GET", "/policy", query={"policy": name})

    def set(
        self,
        name: str,
        *,
        keep_within: str | None = None,
        keep_last: Count | None = None,
        keep_hourly: Count | None = None,
        keep_daily: Count | None = None,
        keep_weekly: Count | None = None,
        keep_monthly: Count | None = None,
        keep_yearly: Count | None = None,
        pick: Pick = "last",
        max_age: str | None = None,
        timezone: str = "UTC",
        suspect_below: SuspectBelow | None = None,
        cool_after: str | None = None,
        cold_after: str | None = None,
        archive_after: str | None = None,
        on_expiry: OnExpiry | None = None,
        confirm: bool = False,
    ) -> Policy:
        """Replaces the whole policy. Raises ConflictError if that expires more, unless `confirm` is set."""
        rules = given(
            keep_within=keep_within,
            keep_last=keep_last,
            keep_hourly=keep_hourly,
            keep_daily=keep_daily,
            keep_weekly=keep_weekly,
            keep_monthly=keep_monthly,
            keep_yearly=keep_yearly,
            pick=pick,
            max_age=max_age,
            timezone=timezone,
            suspect_below=suspect_below,
            cool_after=cool_after,
            cold_after=cold_after,
            archive_after=archive_after,
            on_expiry=on_expiry,
        )
        body = {"name": name, "confirm": confirm, **rules}
        return self._transport.call(Policy, "PUT", "/policy", body=body, repeatable=True)

    def compare(self, environment: str, **rules: Count | str | None) -> Comparison:
        """What a year would cost if all its sites had these rules, which are those of `set`. Nothing changes."""
        route = under(environment, "/compare-policy")
        return self._transport.call(Comparison, "POST", route, body=given(**rules), repeatable=True)

    def remove(self, name: str) -> Policy:
        return self._transport.call(Policy, "DELETE", "/policy", query={"policy": name})


class Holds(Resource):
    def add(
        self, environment: str, location: str | None = None, *, site: str | None = None, reason: str
    ) -> Hold:
        """Keeps everything that overlaps the location, or all the site's backups, present and future."""
        body = given(location=location, site=site, reason=reason)
        return self._transport.call(Hold, "POST", under(environment, "/holds"), body=body, repeatable=True)

    def list(self, environment: str) -> Iterator[Hold]:
        return self._transport.items(Hold, under(environment, "/holds"))

    def remove(self, environment: str, location: str | None = None, *, site: str | None = None) -> Hold:
        return self._transport.call(
            Hold, "DELETE", under(environment, "/holds"), query={"location": location, "site": site}
        )
