import dataclasses
import json
from datetime import datetime

import httpx
import pytest
from conftest import files, put

from offcut import InvalidError

LONG_AGO = 1_600_000_000


def directory(name):
    return f"managed/gold/{name}-{1:032x}"


def fill(client, env, root):
    for name in ("orphan", "held", "live"):
        put(root / directory(name) / "part", modified=LONG_AGO)
    put(root / directory("recent") / "part", modified=4_000_000_000)
    client.tables.register(env, "live", directory("live"), managed=True)
    client.holds.add(env, directory("held"), reason="audit")


def as_json(result):
    fields = {name: value for name, value in dataclasses.asdict(result).items() if value is not None}
    return json.loads(json.dumps(fields, default=datetime.isoformat).replace("+00:00", "Z"))


def test_the_cli_rest_and_python_list_and_delete_alike(instance, token, client, root):
    rest = httpx.Client(base_url=f"{instance.url}/api/v1", headers={"Authorization": f"Bearer {token}"})
    route = "/environments/{}/orphaned-locations".format
    ways = {
        "by-cli": (
            lambda env: instance.cli("env", "orphaned-locations", env),
            lambda env: instance.cli("env", "orphaned-locations", env, "--delete", "--yes"),
        ),
        "by-rest": (
            lambda env: rest.get(route(env), params={"older_than_days": 30}).json(),
            lambda env: rest.post(route(env) + "/delete", json={"older_than_days": 30}).json(),
        ),
        "by-python": (
            lambda env: as_json(client.environments.orphaned_locations(env)),
            lambda env: as_json(client.environments.delete_orphaned_locations(env, older_than_days=30)),
        ),
    }
    outcomes = []
    for env, (_, delete) in ways.items():
        client.environments.create(env, root / env, schedule="off")
        fill(client, env, root / env)
        listings = [listing(env) for listing, _ in ways.values()]
        assert listings[0] == listings[1] == listings[2]
        assert len(listings[0]["locations"]) == 3
        deletion = delete(env)
        events = [entry.detail for entry in client.audit.list(env, event="ORPHANED_LOCATIONS_DELETED")]
        assert files(root / env) == [f"{directory(name)}/part" for name in ("held", "live", "recent")]
        outcomes.append(json.loads(json.dumps([deletion, events]).replace(env, "ENV")))
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_bad_age_deletes_nothing(client, env, root):
    fill(client, env, root)
    for days in (0, 3651, 1.5, "thirty"):
        for call in (client.environments.orphaned_locations, client.environments.delete_orphaned_locations):
            with pytest.raises(InvalidError):
                call(env, older_than_days=days)
    assert len(files(root)) == 4


def test_only_the_locations_that_are_given_may_go(client, env, root):
    fill(client, env, root)
    listed = [
        found.location for found in client.environments.orphaned_locations(env, trust_source=True).locations
    ]
    put(root / directory("later") / "part", modified=LONG_AGO)
    client.environments.delete_orphaned_locations(env, locations=[])
    assert len(files(root)) == 5
    client.environments.delete_orphaned_locations(env, locations=listed, trust_source=True)
    assert files(root) == [f"{directory(name)}/part" for name in ("held", "later", "live", "recent")]


def test_unrecorded_files_go_only_if_chosen_and_under_the_prefix(client, root):
    client.environments.create("loose", root, schedule="off")
    for name in ("dumps/known", "dumps/chosen", "dumps/other", "beside"):
        put(root / name, modified=LONG_AGO)
    client.backups.add("loose", "shop", "dumps/known", taken_at="2020-01-01T00:00:00Z")

    listed = client.backups.unrecorded("loose", "dumps").locations
    assert [found.location for found in listed] == ["dumps/chosen", "dumps/other"]
    with pytest.raises(InvalidError):
        client.backups.delete_unrecorded("loose", "dumps", locations=["beside"])
    client.backups.delete_unrecorded("loose", "dumps", locations=["dumps/chosen"])
    assert set(files(root)) == {"dumps/known", "dumps/other", "beside"}
