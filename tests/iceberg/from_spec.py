"""Writes in $WAREHOUSE the metadata of tables that pyiceberg cannot write, as the specification describes it.

Their data files hold no rows. It prints each table's metadata file, and the files that no table reaches.
"""

import gzip
import io
import json
import os
import uuid
from pathlib import Path

import fastavro

ROOT = Path(os.environ["WAREHOUSE"])
EXISTING, ADDED, DELETED = 0, 1, 2
DATA, POSITION_DELETES, EQUALITY_DELETES = 0, 1, 2

pointers, garbage = {}, []


def put(key, content=b"data"):
    path = ROOT / key
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (1_600_000_000, 1_600_000_000))
    return f"file:{path}"


def unused(key):
    garbage.append(key)
    return put(key)


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": own} for key, own in fields.items()],
    }


def avro(key, schema, records, codec):
    file = io.BytesIO()
    fastavro.writer(file, schema, records, codec, sync_interval=1)
    return put(key, file.getvalue())


def manifest(key, entries, codec="deflate"):
    """Each entry is a status, a kind of content and a location. It gives the manifest's entry in a list."""
    wide = {
        "type": "fixed",
        "name": "wide",
        "size": 16,
        "logicalType": "decimal",
        "precision": 38,
        "scale": 0,
    }
    sizes = {"type": "array", "logicalType": "map", "items": record("k117_v118", key="int", value="long")}
    file = record(
        "r2",
        content="int",
        file_path="string",
        partition=record("r102", amount=["null", wide]),
        column_sizes=["null", sizes],
        referenced_data_file=["null", "string"],
    )
    schema = record("manifest_entry", status="int", snapshot_id=["null", "long"], data_file=file)
    rest = {"partition": {"amount": (10**37).to_bytes(16, "big")}, "column_sizes": [{"key": 1, "value": 4}]}
    records = [
        {"status": status, "data_file": {"content": content, "file_path": path, **rest}}
        for status, content, path in entries
    ]
    added, existing = ([entry[0] for entry in entries].count(status) for status in (ADDED, EXISTING))
    return {"manifest_path": avro(key, schema, records, codec), "added": added, "existing": existing}


def snapshot(number, key, manifests, codec="deflate", counts="{}_files_count"):
    names = {kind: counts.format(kind) for kind in ("added", "existing")}
    fields = {name: ["null", "int"] for name in names.values()}
    schema = record("manifest_file", manifest_path="string", **fields, key_metadata=["null", "bytes"])
    records = [{names.get(name, name): value for name, value in own.items()} for own in manifests]
    listed = avro(key, schema, records, codec)
    return {"snapshot-id": number, "manifest-list": listed, "summary": {"total-data-files": "1"}}


def metadata(name, version, **fields):
    common = {
        "format-version": version,
        "location": f"file:{ROOT}/{name.replace('.', '/')}",
        "last-updated-ms": 2000,
    }
    return (
        common
        | {"table-uuid": str(uuid.uuid4())}
        | {key.replace("_", "-"): own for key, own in fields.items()}
    )


def commit(name, document, file="00001.metadata.json"):
    text = json.dumps(document).encode()
    directory = name.replace(".", "/")
    pointers[name] = put(f"{directory}/metadata/{file}", gzip.compress(text) if ".gz" in file else text)
    unused(f"{directory}/data/orphan.parquet")


# Version 1, once with no manifest list and no UUID, and once with the counts under their old names.
first = manifest("db/v1/metadata/a-m0.avro", [(ADDED, DATA, put("db/v1/data/a.parquet"))])
second = manifest("db/v1/metadata/b-m0.avro", [(ADDED, DATA, put("db/v1/data/b.parquet"))])
listed = snapshot(2, "db/v1/metadata/snap-2.avro", [second], counts="{}_data_files_count")
document = metadata("db.v1", 1, snapshots=[{"snapshot-id": 1, "manifests": [first["manifest_path"]]}, listed])
commit("db.v1", document | {"table-uuid": None, "current-snapshot-id": 2}, "v1.metadata.json")
put("db/v1/metadata/version-hint.text")
put("db/v1/data/.a.parquet.crc")
unused("db/v1/data/.orphan.parquet.crc")
put("db/v1/_checkpoints/offsets/0")

# Version 2, with both kinds of delete file, statistics, a file that a snapshot removed, and a metadata log.
data = [(EXISTING, DATA, put(f"db/v2/data/{name}.parquet")) for name in "ab"]
data.append((DELETED, DATA, unused("db/v2/data/removed.parquet")))
deletes = [
    (ADDED, kind, put(f"db/v2/data/{kind}-deletes.parquet")) for kind in (POSITION_DELETES, EQUALITY_DELETES)
]
manifests = [manifest("db/v2/metadata/a-m0.avro", data), manifest("db/v2/metadata/a-m1.avro", deletes)]
v2 = metadata(
    "db.v2",
    2,
    snapshots=[snapshot(1, "db/v2/metadata/snap-1.avro", manifests)],
    refs={"main": {"snapshot-id": 1, "type": "branch"}},
    statistics=[{"statistics-path": put("db/v2/metadata/1.stats")}],
    partition_statistics=[{"statistics-path": put("db/v2/metadata/partition-stats-1.parquet")}],
    metadata_log=[{"timestamp-ms": 1000, "metadata-file": put("db/v2/metadata/00000.metadata.json")}],
)
commit("db.v2", v2)
unused("db/v2/metadata/0.stats")
away = Path.cwd()
taken = manifest(away / "later-m0.avro", [(ADDED, DATA, f"{ROOT}/db/v2/data/orphan.parquet")])
later = v2 | {
    "snapshots": [*v2["snapshots"], snapshot(2, away / "snap-2.avro", [taken])],
    "last-updated-ms": 3000,
}
later = put(away / "later.metadata.json", json.dumps(later).encode())

# Version 3, with a deletion vector and gzipped metadata.
entries = [(ADDED, DATA, put("db/v3/data/a.parquet")), (ADDED, POSITION_DELETES, put("db/v3/data/a.puffin"))]
snapshots = [snapshot(1, "db/v3/metadata/snap-1.avro", [manifest("db/v3/metadata/a-m0.avro", entries)])]
commit("db.v3", metadata("db.v3", 3, snapshots=snapshots, next_row_id=2), "00001.gz.metadata.json")

for codec in ["null", "snappy", "zstandard", "bzip2"]:
    one = manifest(
        f"codecs/{codec}/metadata/a-m0.avro", [(ADDED, DATA, put(f"codecs/{codec}/data/a"))], codec
    )
    snapshots = [snapshot(1, f"codecs/{codec}/metadata/snap-1.avro", [one], codec)]
    commit(f"codecs.{codec}", metadata(f"codecs.{codec}", 2, snapshots=snapshots))

view = {
    "view-uuid": str(uuid.uuid4()),
    "format-version": 1,
    "location": f"file:{ROOT}/db/view",
    "versions": [],
}
commit("db.view", view)

print(json.dumps({"pointers": pointers, "garbage": garbage, "later": later}))
