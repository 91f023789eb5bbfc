"""The installation that a scenario plays on: its commands, its processes and its sample data."""

import json
import os
import re
import shlex
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from person import PATIENCE, Person

ROOT = Path("root")
HOSTILE = "<script>alert(1)</script><img src=x><b>\"'&amp;\u202e"
AS_TEXT = "<script>alert(1)</script><img src=x><b>\"'&amp;\\u{202e}"
PSQL = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", os.environ["OFFCUT_DATABASE_URL"]]
NOW = datetime.now(UTC)


def taken(nights_ago):
    return NOW - timedelta(days=nights_ago, hours=1)


def write(key, days_old=0):
    """Stores a file of 1 kB."""
    path = ROOT / key
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(1000))
    os.utime(path, (taken(days_old).timestamp(),) * 2)


def nights_in(folder):
    return sorted(int(path.stem) for path in (ROOT / folder).glob("*.tar"))


class Installation:
    def __init__(self, browser, processes):
        self.browser, self.processes, self.people, self.url = browser, processes, [], None
        ROOT.mkdir()

    def run(self, line, status=0):
        command = ["offcut", *shlex.split(line), "--output", "json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, f"offcut {line}: {done.returncode}\n{done.stdout}{done.stderr}"
        return json.loads(done.stdout)

    def start(self, line, ready):
        """Starts a command that goes on until the scenario ends, and gives the match for `ready` in its output."""
        log = Path(f"{line.split()[0]}.log")
        with log.open("w") as file:
            process = subprocess.Popen(["offcut", *line.split()], stdout=file, stderr=file)
        self.processes.callback(process.wait)
        self.processes.callback(process.terminate)
        deadline = time.monotonic() + PATIENCE / 1000
        while not (found := re.search(ready, log.read_text(), re.DOTALL)):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        return found

    def start_worker(self):
        self.start("worker", "is running")

    def stranger(self, url=None, **options):
        self.url = url or self.url or self.start("serve --listen 127.0.0.1:0", r"(http://\S+) ")[1]
        self.people.append(Person(self.browser, self.url, **options))
        return self.people[-1]

    def token(self, name, role, env=None):
        return self.run(f"token create {name} --role {role}" + (f" --env {env}" if env else ""))["token"]

    def person(self, role, env=None, **options):
        token = self.token(f"{role}-{len(self.people)}", role, env)
        return self.stranger(**options).open("/").sign_in(token)

    def create(self, env, flags="--trash 7d"):
        self.run(f"env create {env} --root {ROOT} --schedule off --mode enforce {flags}")

    def record(self, env, rows):
        Path("rows.jsonl").write_text(
            "".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in rows)
        )
        self.run(f"backup import {env} rows.jsonl")

    def back_up(self, env, sites, nights, policy="nightly", **more):
        """Stores and records a backup for each night ago, of each site. `sites` gives the folder of each."""
        rows = [
            {"site": site, "location": f"{folder}/{night}.tar", "taken_at": taken(night)}
            for site, folder in sites.items()
            for night in nights
        ]
        for row in rows:
            write(row["location"])
        self.record(env, [{"policy": policy, "bytes": 1000, **row, **more} for row in rows])

    def keep(self, days):
        self.run(f"policy set nightly --keep-within {days}d --yes")

    def hold_a_run(self, env="prod", sites=None):
        """Each site has 60 backups. A usual night trashes two of each, and the brake holds a run for 55 more."""
        self.create(env)
        self.keep(58)
        self.back_up(env, sites or {"shop": "shop", "blog": "blog"}, range(60))
        usual = self.run(f"run {env} --inline --yes")
        self.keep(3)
        held = self.run(f"run {env} --inline --yes", status=3)
        assert (usual["state"], held["state"]) == ("succeeded", "held")
        return usual["id"], held["id"]

    def log(self, flags=""):
        return self.run(f"audit list {flags}")

    def sql(self, statement):
        subprocess.run([*PSQL, "--command", statement], check=True)

    @contextmanager
    def locking(self, table, mode="ACCESS EXCLUSIVE"):
        """Whatever reads a table of the catalog waits until the block ends. In SHARE mode only writers do."""
        with subprocess.Popen(PSQL, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
            print(
                f"BEGIN; LOCK TABLE offcut.{table} IN {mode} MODE; SELECT 'locked';",
                file=psql.stdin,
                flush=True,
            )
            assert psql.stdout.readline().strip() == "locked"
            yield
