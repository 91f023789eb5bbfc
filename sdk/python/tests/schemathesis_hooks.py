"""Keeps generated requests inside the test's directory, and steers most of them to things that exist."""

import os
import zlib

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and isinstance(case.body.get("root"), str):
        # A generated root could name a real directory or host, and the server would list it and delete there.
        case.body["root"] = os.environ["ROOT"]
    path = case.path_parameters or {}
    steered = zlib.crc32(repr((path, case.query, case.body)).encode()) % 5 > 0
    if "id" in path and steered:
        path["id"] = os.environ["RUN"]
    if "name" in path and steered:
        path["name"] = "prod"
    # Once deleted, the environment would refuse most of what follows.
    if case.operation.label == "DELETE /api/v1/environments/{name}" and path.get("name") == "prod":
        path["name"] = "spare"
