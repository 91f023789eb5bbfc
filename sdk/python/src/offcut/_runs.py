"""Starting, following and undoing runs."""

import time
import uuid
from collections.abc import Iterable, Iterator

from ._transport import Resource, path, under
from .models import Enqueued, Release, Restoration, Run

LONGEST_PAUSE_SECONDS = 2.0


class Runs(Resource):
    def start(
        self,
        environment: str,
        *,
        sites: Iterable[str] | None = None,
        approve: bool = False,
        idempotency_key: str | None = None,
    ) -> Run:
        """Enqueues a cleanup of these sites, or of the whole environment. `approve` lifts the brake."""
        body: dict[str, object] = {"approve": approve}
        if sites is not None:
            body["sites"] = [sites] if isinstance(sites, str) else [*sites]
        # With a key of its own, a retry cannot start a second run.
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        if not key.isprintable():
            raise ValueError("an idempotency key cannot hold control characters")
        headers = {"Idempotency-Key": key.strip().encode()}
        route = under(environment, "/runs")
        return self._transport.call(Run, "POST", route, body=body, headers=headers, repeatable=True)

    def enqueue(self, environment: str, key: str, *, sites: Iterable[str] | None = None) -> Enqueued:
        """Adds a request to the stream in Redis. Its run waits its turn, and obeys the mode and the brake."""
        body: dict[str, object] = {"key": key}
        if sites is not None:
            body["sites"] = [sites] if isinstance(sites, str) else [*sites]
        route = under(environment, "/requests")
        return self._transport.call(Enqueued, "POST", route, body=body, repeatable=True)

    def get(self, id: str) -> Run:
        return self._transport.call(Run, "GET", path("runs", id))

    def wait(self, id: str, *, timeout: float | None = None) -> Run:
        """Gives the run once it has ended or is held, however it went: look at its `state`.

        Raises TimeoutError after `timeout` seconds. The run goes on.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        pause = 0.05
        while (run := self.get(id)).state in ("queued", "running"):
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"run {id} is still {run.state}: check that a worker is running")
            time.sleep(min(pause, left))
            pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)
        return run

    def list(self, environment: str | None = None) -> Iterator[Run]:
        """Newest first."""
        return self._transport.items(Run, "/runs", environment=environment)

    def approve(self, id: str) -> Run:
        return self._transport.call(Run, "POST", path("runs", id, "/approve"))

    def cancel(self, id: str) -> Run:
        return self._transport.call(Run, "POST", path("runs", id, "/cancel"))

    def retry(self, id: str) -> Run:
        return self._transport.call(Run, "POST", path("runs", id, "/retry"))

    def undo(self, id: str) -> Restoration:
        """Brings back and holds all that the run put in the trash. Call it again until it is `complete`."""
        return self._transport.call(Restoration, "POST", path("runs", id, "/undo"), repeatable=True)

    def release(self, id: str) -> Release:
        """Lifts the holds that undoing the run made."""
        return self._transport.call(Release, "POST", path("runs", id, "/release"))
