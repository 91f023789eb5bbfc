"""The audit log: reading it, exporting it, and folding its old entries."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import TextIO

from ._decode import decode
from ._transport import PAGE_SIZE, Resource, under
from .models import AuditEntry, Environment, Folding


class Audit(Resource):
    def list(
        self,
        environment: str | None = None,
        *,
        event: str | None = None,
        run: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> Iterator[AuditEntry]:
        """Newest first. `run` is a run's id. An unknown `event` raises InvalidError."""
        return self._transport.items(
            AuditEntry, "/audit", environment=environment, event=event, run=run, since=since, until=until
        )

    def export(
        self,
        file: TextIO,
        environment: str | None = None,
        *,
        event: str | None = None,
        run: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> int:
        """Writes what `list` gives as JSON Lines, a page at a time, and counts the entries."""
        entries = 0
        for page in self._transport.pages(
            "/audit", environment=environment, event=event, run=run, since=since, until=until, limit=PAGE_SIZE
        ):
            file.writelines(json.dumps(entry) + "\n" for entry in page["items"])
            entries += len(page["items"])
        return entries

    def checkpoint(
        self, environment: str, *, since: datetime | str | None, until: datetime | str
    ) -> Environment:
        """Says that an export is safely stored. `until` is at least an hour before it was read."""
        route, body = under(environment, "/history/checkpoint"), {"since": since, "until": until}
        return self._transport.call(Environment, "POST", route, body=body, repeatable=True)

    def fold(self, environment: str) -> Folding:
        """Folds what is older than the environment's `history` into daily totals."""
        after, deletions, entries, kept = None, 0, 0, Counter[str]()
        while True:
            reply = self._transport.send("POST", under(environment, "/history/fold"), body={"after": after})
            part = decode(Folding, reply)
            deletions, entries = deletions + part.deletions, entries + part.entries
            kept.update(part.kept)
            if (after := reply["next"]) is None:
                return Folding(part.before, deletions, entries, dict(kept))
