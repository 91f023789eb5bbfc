"""The benchmark's warehouse in $WAREHOUSE, and its baseline. The argument is `write` or `find_orphans`."""

import os
import sys
from multiprocessing import Pool
from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, NestedField

TABLES, SNAPSHOTS, FILES_A_SNAPSHOT, ORPHANS_A_TABLE = 200, 5, 1000, 50
COLUMNS = range(1, 5)

root = Path(os.environ["WAREHOUSE"])


def catalog():
    url = os.environ["ICEBERG_DATABASE_URL"].replace("postgres://", "postgresql+psycopg2://")
    return SqlCatalog("lake", uri=url, warehouse=root.as_uri())


def data_file(path):
    """The file is empty, and its entry has the statistics that a writer would give it."""
    path.touch()
    counts, bounds = dict.fromkeys(COLUMNS, 1000), dict.fromkeys(COLUMNS, bytes(8))
    return DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=1000,
        file_size_in_bytes=1,
        column_sizes=counts,
        value_counts=counts,
        lower_bounds=bounds,
        upper_bounds=bounds,
    )


def write_table(number):
    lake = catalog()
    table = lake.create_table(
        f"db.t{number}", Schema(*(NestedField(n, f"c{n}", LongType()) for n in COLUMNS))
    )
    data = root / f"db/t{number}/data"
    data.mkdir()
    for _ in range(SNAPSHOTS):
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
            for file in range(FILES_A_SNAPSHOT):
                append.append_data_file(data_file(data / f"{file:05}-0-{append.commit_uuid}.parquet"))
    for file in range(ORPHANS_A_TABLE):
        (data / f"failed-{file}.parquet").touch()
    lake.engine.dispose()


def write():
    catalog().create_namespace("db")
    with Pool() as pool:
        pool.map(write_table, range(TABLES))


def find_orphans():
    lake, used = catalog(), set()
    for table in map(lake.load_table, lake.list_tables("db")):
        used.update(table.inspect.all_files()["file_path"].to_pylist())
        used.update(table.inspect.all_manifests()["path"].to_pylist())
        used.update(table.inspect.snapshots()["manifest_list"].to_pylist())
        used.update(table.inspect.metadata_log_entries()["file"].to_pylist())
    print(sum(f"file://{folder}/{name}" not in used for folder, _, names in os.walk(root) for name in names))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
