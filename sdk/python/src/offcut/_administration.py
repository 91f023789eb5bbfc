"""Tokens, webhooks and the configuration file. All of them need an admin of the instance."""

from collections.abc import Iterable, Iterator

from ._transport import Resource
from .models import Applied, IssuedToken, Role, Token, Webhook, WebhookFormat, WebhookTest


class Tokens(Resource):
    def create(self, name: str, role: Role, *, environment: str | None = None) -> IssuedToken:
        body = {"name": name, "role": role, "environment": environment}
        return self._transport.call(IssuedToken, "POST", "/tokens", body=body)

    def revoke(self, name: str) -> Token:
        return self._transport.call(Token, "DELETE", "/token", query={"name": name})

    def list(self) -> Iterator[Token]:
        return self._transport.items(Token, "/tokens")


class Webhooks(Resource):
    def add(
        self,
        name: str,
        url_env: str,
        *,
        secret_env: str | None = None,
        format: WebhookFormat = "json",
        events: Iterable[str] = (),
        environment: str | None = None,
    ) -> Webhook:
        """`url_env` and `secret_env` name variables of the schedulers. With no `events`, it gets them all."""
        body = {
            "name": name,
            "url_env": url_env,
            "secret_env": secret_env,
            "format": format,
            "events": [events] if isinstance(events, str) else [*events],
            "environment": environment,
        }
        return self._transport.call(Webhook, "POST", "/webhooks", body=body)

    def test(self, name: str) -> WebhookTest:
        """Sends one event from the server. Look at `delivered`."""
        return self._transport.call(WebhookTest, "POST", "/webhook/test", query={"webhook": name})

    def remove(self, name: str) -> Webhook:
        return self._transport.call(Webhook, "DELETE", "/webhook", query={"webhook": name})

    def list(self) -> Iterator[Webhook]:
        return self._transport.items(Webhook, "/webhooks")


class Configuration(Resource):
    def export(self) -> str:
        """The policies, environments, sources and webhooks, as the text of an `offcut.toml`."""
        return str(self._transport.send("GET", "/configuration")["toml"])

    def apply(self, toml: str, *, dry_run: bool = False, confirm: bool = False) -> Applied:
        """Makes every change that the text asks for, or none. One that expires more backups needs `confirm`."""
        body = {"toml": toml, "dry_run": dry_run, "confirm": confirm}
        return self._transport.call(Applied, "POST", "/configuration/apply", body=body)
