"""Uses a real Iceberg SQL catalog: `create` makes tables and drops some, and `read` checks the rest."""

import os
import sys
import uuid
from pathlib import Path

import pyarrow
from pyiceberg.catalog.sql import SqlCatalog

LIVE = ["gold.orders", "gold.orders_2", "silver.events"]
DROPPED = ["gold.scratch", "silver.events_old"]

warehouse = Path("warehouse").absolute()
url = os.environ["ICEBERG_DATABASE_URL"].replace("postgres://", "postgresql+psycopg2://")
catalog = SqlCatalog("lake", uri=url, warehouse=warehouse.as_uri())

if sys.argv[1] == "create":
    for name in LIVE + DROPPED:
        catalog.create_namespace_if_not_exists(name.split(".")[0])
        location = warehouse / "managed" / f"{name.replace('.', '/')}-{uuid.uuid4().hex}"
        table = catalog.create_table(name, pyarrow.schema([("n", pyarrow.int64())]), location.as_uri())
        for start in (0, 50):
            table.append(pyarrow.table({"n": range(start, start + 50)}))
        if name in DROPPED:
            catalog.drop_table(name)
            print(location.relative_to(warehouse))
    for path in warehouse.rglob("*"):
        os.utime(path, (1_600_000_000, 1_600_000_000))
else:
    for name in LIVE:
        rows = catalog.load_table(name).scan().to_arrow()["n"].to_pylist()
        assert sorted(rows) == list(range(100)), name
