"""Schemathesis against the real server: no 5xx, and no reply outside the OpenAPI document.

OFFCUT_FUZZ_SECONDS makes it a longer search, with every phase and a new seed.
"""

import os
import subprocess
from pathlib import Path

from conftest import Instance, put

from offcut import Client

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_request_gets_a_server_error_or_a_reply_outside_the_schema(tmp_path):
    root = tmp_path / "root"
    put(root / f"managed/orphan-{1:032x}/part")
    put(root / "old")
    with Instance(tmp_path) as instance:
        token = instance.token("--role", "admin")
        with Client(instance.url, token=token) as client:
            for name in ("prod", "spare"):
                client.environments.create(name, root, schedule="off")
            client.backups.add("prod", "acme", "old", taken_at="2020-01-01T00:00:00Z", policy="pro")
            client.tables.claim("prod", "gold.orders")
            run = client.runs.wait(client.runs.start("prod").id, timeout=120)

        seconds = os.environ.get("OFFCUT_FUZZ_SECONDS")
        effort = f"--max-time {seconds}" if seconds else "--phases examples,fuzzing --max-examples 3 --seed 1"
        options = f"--checks {CHECKS} --suppress-health-check all {effort}".split()
        hooks = Path(__file__).with_name("schemathesis_hooks.py")
        subprocess.run(
            [
                "schemathesis",
                "run",
                f"{instance.url}/openapi.json",
                f"-HAuthorization: Bearer {token}",
                *options,
            ],
            env={**instance.variables, "SCHEMATHESIS_HOOKS": str(hooks), "ROOT": str(root), "RUN": run.id},
            cwd=tmp_path,
            check=True,
        )
        assert {found["root"] for found in instance.cli("env", "list")} == {f"file://{root}/"}
        assert len(instance.cli("audit", "list", "--env", "prod")) > 10, "the requests reached nothing"
