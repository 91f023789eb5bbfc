"""The entry point."""

from ._administration import Configuration, Tokens, Webhooks
from ._audit import Audit
from ._backups import Backups, Holds, Policies, Sites
from ._catalog import Catalog
from ._environments import Environments, Sources
from ._runs import Runs
from ._tables import Tables
from ._transport import Transport
from ._trash import Trash
from .models import Examination, Report


class Client:
    """A pool of connections to `offcut serve`, which threads may share.

    `timeout` is the seconds to wait for each reply: by default, a little more than the server allows itself.
    `retries` is how often a call is tried again, where that is safe.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 70.0, retries: int = 3) -> None:
        self._transport = Transport(url, token, timeout, retries)
        self.catalog = Catalog(self._transport)
        self.environments = Environments(self._transport)
        self.sources = Sources(self._transport)
        self.policies = Policies(self._transport)
        self.sites = Sites(self._transport)
        self.backups = Backups(self._transport)
        self.holds = Holds(self._transport)
        self.tables = Tables(self._transport)
        self.runs = Runs(self._transport)
        self.trash = Trash(self._transport)
        self.audit = Audit(self._transport)
        self.tokens = Tokens(self._transport)
        self.webhooks = Webhooks(self._transport)
        self.configuration = Configuration(self._transport)

    def report(self, environment: str | None = None) -> Report:
        """What was stored, deleted and saved, in one environment or in all that the token may see."""
        return self._transport.call(Report, "GET", "/report", query={"environment": environment})

    def doctor(self, *, write: bool = False) -> Examination:
        """Checks the servers, stores, sources and webhooks, as the server sees them.

        With `write`, it proves each environment's rights on scratch files under `.offcut/`.
        """
        if write:
            return self._transport.call(Examination, "POST", "/doctor/write")
        return self._transport.call(Examination, "GET", "/doctor")

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> "Client":  # noqa: PYI034 (Self needs Python 3.11)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
