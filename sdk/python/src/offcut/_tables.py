"""Tables, from claim to purge."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ._transport import Resource, given, under
from .errors import OffcutError
from .models import Recorded, Table, TableState


class Tables(Resource):
    """Wherever a method takes `location`, that keeps it from acting on a later table of the same name."""

    @contextmanager
    def create(self, environment: str, name: str, *, ttl: str | None = None) -> Iterator[Table]:
        """Claims a directory, and publishes it if the block succeeds.

        If the block raises, the name is freed, and the directory is deleted once the claim has run out.
        """
        claim = self.claim(environment, name, ttl=ttl)
        try:
            yield claim
        except BaseException:
            # The claim runs out by itself, and the block's own error is the one to see.
            with suppress(OffcutError):
                # A block that published the table itself, and then failed, keeps it.
                if self.get(environment, name, location=claim.url).state == "claimed":
                    self.drop(environment, name, location=claim.url)
            raise
        self.publish(environment, name, location=claim.url)

    def claim(self, environment: str, name: str, *, ttl: str | None = None) -> Table:
        """Records a new directory, at the result's `url`, before its first file is written."""
        return self._change(environment, "claim", name=name, ttl=ttl)

    def renew(
        self, environment: str, name: str, *, location: str | None = None, ttl: str | None = None
    ) -> Table:
        return self._change(environment, "renew", name=name, location=location, ttl=ttl)

    def publish(self, environment: str, name: str, *, location: str | None = None) -> Table:
        return self._change(environment, "publish", name=name, location=location)

    def drop(self, environment: str, name: str, *, location: str | None = None, purge: bool = False) -> Table:
        """Starts the undo period. With `purge` there is none, and the next run deletes the files."""
        return self._change(environment, "purge" if purge else "drop", name=name, location=location)

    def undrop(self, environment: str, name: str, *, location: str | None = None) -> Table:
        return self._change(environment, "undrop", name=name, location=location)

    def register(self, environment: str, name: str, location: str, *, managed: bool = False) -> Table:
        """Records a table that exists already. Unless it is `managed`, that only protects it."""
        body = {"name": name, "location": location, "managed": managed}
        return self._transport.call(Table, "POST", under(environment, "/tables"), body=body, repeatable=True)

    def import_file(self, environment: str, file: str | PathLike[str]) -> Recorded:
        """Registers every table in a file of CSV or JSON Lines, or none."""
        route = under(environment, "/tables/import")
        return self._transport.call(Recorded, "POST", route, file=Path(file).read_bytes())

    def get(self, environment: str, name: str, *, location: str | None = None) -> Table:
        query = {"table": name, "location": location}
        return self._transport.call(Table, "GET", under(environment, "/table"), query=query)

    def list(self, environment: str, *, state: TableState | None = None) -> Iterator[Table]:
        return self._transport.items(Table, under(environment, "/tables"), state=state)

    def _change(self, environment: str, verb: str, **body: Any) -> Table:
        return self._transport.call(Table, "POST", under(environment, f"/tables/{verb}"), body=given(**body))
