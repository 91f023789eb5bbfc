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
    # Once deleted or paused, the environment would refuse most of what follows.
    stopping = ("DELETE /api/v1/environments/{name}", "POST /api/v1/environments/{name}/pause")
    if case.operation.label in stopping and path.get("name") == "prod":
        path["name"] = "spare"
    # A name that was learnt from the list of tokens could be that of the token in use.
    if case.operation.label == "DELETE /api/v1/token" and "name" in (case.query or {}):
        case.query["name"] = "nightly-dump"
