"""Plays one scenario in Chromium, against `offcut serve` on the catalog and the Redis of the environment.

usage: play.py MODULE SCENARIO
"""

import importlib
import shutil
import sys
from contextlib import ExitStack

from installation import Installation
from playwright.sync_api import sync_playwright

scenario = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
# The headless shell draws no window round a page, and so needs far less processor time.
programs = map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])
program = next(filter(None, programs), None) or sys.exit("chromium is missing")
with sync_playwright() as playwright, ExitStack() as processes:
    browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
    offcut = Installation(browser, processes)
    scenario(offcut)
    assert [fault for person in offcut.people for fault in person.faults] == []
