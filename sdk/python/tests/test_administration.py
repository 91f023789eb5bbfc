"""Tokens, webhooks, requests, imports, the doctor and the configuration file."""

import time

import pytest

import offcut


def test_an_admin_of_one_environment_enqueues_a_run_and_pauses(instance, client, env):
    issued = client.tokens.create(env, "admin", environment=env)
    assert issued.token not in repr(issued)
    with offcut.Client(instance.url, token=issued.token) as on_call:
        assert on_call.runs.enqueue(env, "after-dump").key == "after-dump"
        deadline = time.monotonic() + 120
        while not (runs := [*on_call.runs.list(env)]):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        run = on_call.runs.wait(runs[0].id, timeout=120)
        assert (run.trigger, run.key, run.report_only) == ("queue", "after-dump", True)
        assert on_call.environments.pause(env).mode == "paused"
        client.tokens.revoke(env)
        with pytest.raises(offcut.UnauthorizedError):
            on_call.environments.get(env)
    assert [token.revoked_at is not None for token in client.tokens.list() if token.name == env] == [True]


def test_a_file_is_imported_with_its_defaults(client, env, root):
    (root / "backups.csv").write_text("site,location,taken_at\nshop,a.tar,03/04/2025 09:00\n")
    defaults = {"policy": "pro", "timezone": "Asia/Tokyo", "date_order": "dmy"}
    assert client.backups.import_file(env, root / "backups.csv", **defaults).added == 1
    assert next(client.backups.list(env)).taken_at.isoformat() == "2025-04-03T00:00:00+00:00"
    (root / "tables.csv").write_text("name,location\nevents,lake/events\n")
    assert client.tables.import_file(env, root / "tables.csv").added == 1


def test_a_webhook_is_tested_exported_changed_and_seen_by_the_doctor(client, env):
    assert client.webhooks.add(env, "UNSET", events="run.held", environment=env).events == ["run.held"]
    assert client.webhooks.test(env).error == "the variable UNSET is not set"
    assert client.configuration.apply(client.configuration.export()).changes == []
    toml = f"[webhooks.{env}]\nurl_env = 'OTHER'\nevent = 'run.held'\nenv = '{env}'\n"
    [change] = client.configuration.apply(toml, dry_run=True).changes
    assert change.settings == [offcut.models.ChangedSetting("url_env", "UNSET", "OTHER")]
    assert [webhook.url_env for webhook in client.webhooks.list()] == ["UNSET"]
    assert [found.environment for found in client.doctor().findings if found.check == "webhook"] == [env]
    assert client.webhooks.remove(env).name == env
    migration = client.catalog.migrate()
    assert migration.previous_version == migration.version > 0


def test_the_least_rights_are_given_and_proven(client, env):
    assert client.environments.rights(env).policy["mode"] == "rwx"
    findings = client.doctor(write=True).findings
    assert {one.status for one in findings if (one.check, one.environment) == ("write", env)} == {"ok"}
