import pytest
from conftest import files, put

from offcut import ConflictError


def test_a_block_that_succeeds_publishes_its_claim(client, env, root):
    with client.tables.create(env, "gold/orders") as table:
        assert client.tables.get(env, table.name).state == "claimed"
        assert client.tables.renew(env, table.name, ttl="3d").purge_after > table.purge_after
    assert [(found.state, found.url) for found in client.tables.list(env)] == [("live", table.url)]
    assert table.url == f"file://{root}/{table.location}"


def test_a_block_that_fails_frees_the_name_and_its_directory_can_be_purged(client, env, root):
    with pytest.raises(KeyError), client.tables.create(env, "t") as failed:
        put(root / failed.location / "half-written")
        raise KeyError
    with client.tables.create(env, "t") as table:
        put(root / table.location / "whole")
    assert [found.url for found in client.tables.list(env, state="abandoned")] == [failed.url]
    client.tables.drop(env, "t", location=failed.location, purge=True)
    client.runs.wait(client.runs.start(env).id, timeout=120)
    assert files(root) == [f"{table.location}/whole"]


@pytest.mark.parametrize("block_fails", [False, True])
def test_a_slow_writer_leaves_a_later_claim_of_the_name_alone(client, env, block_fails):
    with pytest.raises(KeyError if block_fails else ConflictError), client.tables.create(env, "t"):
        client.tables.drop(env, "t")
        later = client.tables.claim(env, "t")
        if block_fails:
            raise KeyError
    assert client.tables.get(env, "t") == later
