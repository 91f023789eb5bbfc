"""Writes and reads real Iceberg tables in the warehouse $WAREHOUSE. Its argument names one of its functions."""

import json
import os
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog

ROWS = Path("rows.json")
SCHEMA = pyarrow.schema(
    [("n", pyarrow.int64()), ("tag", pyarrow.string()), ("price", pyarrow.decimal128(9, 2))]
)

root = os.environ["WAREHOUSE"]
warehouse = root if "://" in root else f"file://{root}"
endpoint = os.environ.get("ENDPOINT")
access = {"s3.endpoint": endpoint, "s3.region": "us-east-1"} if endpoint else {}
url = os.environ["ICEBERG_DATABASE_URL"].replace("postgres://", "postgresql+psycopg2://")
catalog = SqlCatalog("lake", uri=url, warehouse=warehouse, **access)


def rows(start):
    columns = {"n": [start, start + 1], "tag": ["a b/c%41", "é"], "price": [Decimal("1.50")] * 2}
    return pyarrow.table(columns, SCHEMA)


def create(name, appends=1, location=None, properties=None):
    catalog.create_namespace_if_not_exists(name.rsplit(".", 1)[0])
    table = catalog.create_table(
        name, SCHEMA, location and f"{warehouse}/{location}", properties=properties or {}
    )
    for number in range(appends):
        table.append(rows(10 * number))
    return table


def expire(table):
    heads = {ref.snapshot_id for ref in table.refs().values()}
    old = [snapshot.snapshot_id for snapshot in table.snapshots() if snapshot.snapshot_id not in heads]
    table.maintenance.expire_snapshots().by_ids(old).commit()


def litter(table):
    with table.io.new_output(f"{table.location()}/data/failed-write.parquet").create() as file:
        file.write(b"never committed")


def tables(parent=()):
    for namespace in catalog.list_namespaces(parent):
        yield from map(catalog.load_table, catalog.list_tables(namespace))
        yield from tables(namespace)


def scans(table):
    scan = lambda snapshot: table.scan(snapshot_id=snapshot.snapshot_id).to_arrow()["n"].to_pylist()
    return {str(snapshot.snapshot_id): sorted(scan(snapshot)) for snapshot in table.snapshots()}


def remember():
    ROWS.write_text(json.dumps({".".join(table.name()): scans(table) for table in tables()}))


def delta():
    import deltalake

    options = {"endpoint_url": endpoint, "allow_http": "true", "region": "us-east-1"} if endpoint else None
    return deltalake, f"{warehouse}/db/appends/delta", options


def case_of_files_outside():
    """Three live tables with files outside their directories, one of them in a table that will be dropped."""
    donated = next(iter(create("db.donor", 2).scan().plan_files())).file.file_path
    taker = create("db.taker", 0)
    taker.add_files([donated], check_duplicate_files=False)
    litter(create("db.data_path", properties={"write.data.path": f"{warehouse}/elsewhere/data"}))
    create("db.metadata_path", properties={"write.metadata.path": f"{warehouse}/aside/metadata"})


def build():
    case_of_files_outside()
    litter(create("db.appends", 3, properties={"write.metadata.previous-versions-max": "1"}))
    overwritten = create("db.overwritten", 2)
    overwritten.overwrite(rows(50))
    expire(overwritten)
    branched = create("db.deep.branched")
    first = branched.current_snapshot().snapshot_id
    branched.manage_snapshots().create_tag(first, "tag").create_branch(first, "side").commit()
    branched.append(rows(20), branch="side")
    branched.overwrite(rows(30))
    expire(branched)
    partitioned = create("db.partitioned", 0)
    with partitioned.update_spec() as spec:
        spec.add_identity("tag").add_identity("price")
    partitioned.append(rows(0))
    create("db.old_name", properties={"format-version": "1"})
    create("db.outer")
    create("db.inner", location="db/outer/inner")
    create("db.twin", location="db/twins")
    create("db.dropped_twin", location="db/twins")
    litter(create("db.frozen", properties={"gc.enabled": "false"}))
    create("db.unseen")
    catalog.drop_table("db.unseen")
    deltalake, location, options = delta()
    deltalake.write_deltalake(location, rows(0), storage_options=options)
    deltalake.write_deltalake(location, rows(10), mode="overwrite", storage_options=options)


def drop():
    catalog.rename_table("db.old_name", "db.deep.new_name")
    for name in ["donor", "outer", "dropped_twin"]:
        catalog.drop_table(f"db.{name}")
    remember()


def check_delta():
    deltalake, location, options = delta()
    for version, start in enumerate([0, 10]):
        table = deltalake.DeltaTable(location, version, storage_options=options).to_pyarrow_table()
        assert table["n"].to_pylist() == [start, start + 1]


def outside():
    case_of_files_outside()
    catalog.drop_table("db.donor")
    remember()
    age()


def guide():
    litter(create("gold.orders", 2))
    create("gold.scratch")
    catalog.drop_table("gold.scratch")
    create("silver.deep.events")
    create("silver.users")
    remember()
    age()


def littered():
    table = create("db.littered", 2)
    table.overwrite(rows(50))
    expire(table)
    table.append(rows(60))
    litter(table)
    remember()


def age():
    for path in Path(root).rglob("*"):
        os.utime(path, (1_600_000_000, 1_600_000_000))


def check():
    used, found = set(), {}
    for table in tables():
        found[".".join(table.name())] = scans(table)
        used |= {table.metadata_location, *(entry.metadata_file for entry in table.metadata.metadata_log)}
        for snapshot in table.snapshots():
            used |= {snapshot.manifest_list, *(own.manifest_path for own in snapshot.manifests(table.io))}
            used |= {
                task.file.file_path for task in table.scan(snapshot_id=snapshot.snapshot_id).plan_files()
            }
    assert found == json.loads(ROWS.read_text()) and all(found.values())
    if "db.appends" in found:
        check_delta()
    print(json.dumps([location.removeprefix(f"{warehouse}/") for location in used]))


def keep_writing():
    """Commits until a file named `stop` appears. Each line that it prints ends a round of commits."""
    table, number = create("db.busy", properties={"write.metadata.previous-versions-max": "2"}), 0
    while not Path("stop").exists():
        number += 2
        table.overwrite(rows(number))
        table.append(rows(-number))
        expire(table)
        assert list(scans(table).values()) == [[-number, 1 - number, number, number + 1]]
        print(number, flush=True)
    remember()


def read_over_rest():
    rest = RestCatalog(
        "rest", uri=os.environ["REST_URI"], credential=os.environ["CREDENTIAL"], warehouse="main"
    )
    assert rest.list_namespaces() == [("gold",), ("silver",)]
    assert rest.list_namespaces("silver") == [("silver", "deep")]
    assert rest.list_views("gold") == [("gold", "big orders")]
    names = [name for namespace in ["gold", "silver", "silver.deep"] for name in rest.list_tables(namespace)]
    assert {".".join(name): scans(rest.load_table(name)) for name in names} == json.loads(ROWS.read_text())


globals()[sys.argv[1]]()
