"""Opens a report in Chromium, wide and narrow, light and dark, and prints what it saw as JSON.

usage: browser.py PAGE [FOLDER_FOR_PICTURES]
"""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

LOOK = """() => {
    const shown = [...document.querySelectorAll('#storage svg')].filter(svg => svg.checkVisibility());
    const lines = shown.flatMap(svg => [...svg.querySelectorAll('polyline.stored-ahead, polyline.without-ahead')]);
    return {
        charts: shown.map(svg => svg.getBoundingClientRect().width),
        lines: lines.filter(line => line.getTotalLength() > 0).map(line => getComputedStyle(line).stroke),
        scrolls_sideways: document.documentElement.scrollWidth > innerWidth,
        background: getComputedStyle(document.body).backgroundColor,
        foreign_elements: document.querySelectorAll('script, img, iframe, b').length,
        text: document.body.innerText,
    };
}"""


def look(browser, url, width, scheme, pictures):
    page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
    errors, requests = [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    if pictures:
        page.screenshot(path=pictures / f"{width}-{scheme}.png", full_page=True)
        page.pdf(path=pictures / "print.pdf", format="A4")
    outside = [request for request in requests if request != url]
    return {"width": width, "scheme": scheme, "errors": errors, "requests": outside, **page.evaluate(LOOK)}


def main():
    url = Path(sys.argv[1]).resolve().as_uri()
    pictures = Path(sys.argv[2]) if sys.argv[2:] else None
    programs = map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])
    program = next(filter(None, programs), None) or sys.exit("chromium is missing")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        views = [look(browser, url, w, scheme, pictures) for w in (1100, 360) for scheme in ("light", "dark")]
    json.dump(views, sys.stdout)


main()
