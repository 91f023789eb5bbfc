"""The real server, behind a proxy that injects faults."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from offcut import Client, UnavailableError


class Proxy(BaseHTTPRequestHandler):
    def forward(self):
        self.server.paths.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = httpx.request(
            self.command, self.server.target + self.path, content=body, headers=[*self.headers.items()]
        )
        status, content = fault(reply) if callable(fault) else (reply.status_code, reply.content)
        if fault == "stall":
            self.rfile.read()
        elif fault != "lose the reply":
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = forward


@pytest.fixture
def proxy(instance, token):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.target, server.faults, server.paths = instance.url, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with Client(server.url, token=token, retries=2) as server.client:
            yield server
        server.shutdown()


def changed(**fields):
    return lambda reply: (200, json.dumps({**reply.json(), **fields}).encode())


def test_a_start_whose_replies_are_lost_makes_one_run(proxy, client, env):
    proxy.faults += ["lose the reply", lambda _: (502, b"<h1>Bad Gateway</h1>")]
    run = proxy.client.runs.start(env)
    assert len(proxy.paths) == 3
    assert [found.id for found in client.runs.list(env)] == [run.id]


def test_what_is_not_safe_to_repeat_is_sent_once(proxy, env):
    proxy.faults += ["lose the reply"] * 2
    with pytest.raises(UnavailableError):
        proxy.client.tables.claim(env, "t")
    with pytest.raises(UnavailableError):
        proxy.client.environments.delete_orphaned_locations(env)
    assert len(proxy.paths) == 2


def test_retries_end_and_a_lasting_failure_gets_none(proxy, env, root):
    proxy.faults += ["lose the reply"] * 3
    with pytest.raises(UnavailableError):
        proxy.client.environments.get(env)
    assert len(proxy.paths) == 3
    root.rmdir()
    with pytest.raises(UnavailableError) as raised:
        proxy.client.environments.orphaned_locations(env)
    assert (raised.value.status, len(proxy.paths)) == (503, 4)


def test_a_silent_server_and_a_run_that_does_not_end_time_out(proxy, token, client, env):
    proxy.faults += ["stall"]
    with pytest.raises(UnavailableError, match="Timeout"):
        Client(proxy.url, token=token, timeout=0.5, retries=0).environments.get(env)
    proxy.faults += [changed(state="running", added_by_a_newer_server=1)] * 9
    with pytest.raises(TimeoutError, match="still running"):
        proxy.client.runs.wait(client.runs.start(env).id, timeout=0.1)


def test_a_listing_that_reached_its_time_limit_is_followed(proxy, env, root):
    names = [f"managed/{name}-{1:032x}" for name in "abc"]
    for name in names:
        (root / name).mkdir(parents=True)
        (root / name / "part").touch()
    proxy.faults += [
        lambda reply: changed(complete=False, next=f"{names[0]}/", locations=reply.json()["locations"][:1])(
            reply
        )
    ]
    listing = proxy.client.environments.orphaned_locations(env)
    assert (listing.complete, [found.location for found in listing.locations]) == (True, names)
    assert len(proxy.paths) == 2
