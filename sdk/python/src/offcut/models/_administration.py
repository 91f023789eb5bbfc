"""What tokens, webhooks, requests, imports, the doctor and a configuration file give."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

Role = Literal["viewer", "writer", "admin"]
WebhookFormat = Literal["json", "slack"]


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    environment: str | None
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None


@dataclass(frozen=True, repr=False)
class IssuedToken(Token):
    """`token` is the secret. It cannot be read again, and printing the object leaves it out."""

    token: str


@dataclass(frozen=True)
class Webhook:
    name: str
    url_env: str
    secret_env: str | None
    format: WebhookFormat
    events: list[str]
    environment: str | None
    created_at: datetime
    last_success_at: datetime | None
    failing_since: datetime | None
    last_error: str | None
    waiting: int
    given_up: int


@dataclass(frozen=True)
class WebhookTest:
    name: str
    delivered: bool
    error: str | None


@dataclass(frozen=True)
class Enqueued:
    entry: str
    environment: str
    key: str
    sites: list[str]


@dataclass(frozen=True)
class Imported:
    added: int
    updated: int
    unchanged: int
    warnings: list[str]


@dataclass(frozen=True)
class Finding:
    check: str
    environment: str | None
    status: Literal["ok", "warning", "failed"]
    message: str
    error: dict[str, Any] | None


@dataclass(frozen=True)
class Examination:
    healthy: bool
    findings: list[Finding]


@dataclass(frozen=True)
class LeastRights:
    environment: str
    policy: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True)
class Migration:
    previous_version: int
    version: int


@dataclass(frozen=True)
class ChangedSetting:
    key: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Change:
    kind: Literal["policy", "environment", "source", "webhook"]
    name: str
    action: Literal["create", "update"]
    settings: list[ChangedSetting]
    newly_expired: int


@dataclass(frozen=True)
class Applied:
    dry_run: bool
    changes: list[Change]
    newly_expired: int
    warnings: list[str]
