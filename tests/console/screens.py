"""How every screen looks, and the two commands that lead to the console.

With CONSOLE_PICTURES set to a folder, each screen is saved there at both widths and in both schemes.
"""

import os
from pathlib import Path

from installation import HOSTILE, write

AXE = """async () => {
    const {violations} = await axe.run({resultTypes: ['violations']});
    return violations.map(({id, impact, nodes}) => `${impact} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}"""
LOOK = """() => ({
    scrolls: document.documentElement.scrollWidth > innerWidth,
    is_dark: parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128,
    mouse_only: document.querySelectorAll(':is(a, button, input, select)[tabindex], a:not([href])').length,
})"""
# Colours do not depend on the width, nor the layout on the scheme, so axe-core needs only the first two.
VIEWS = [(390, "dark"), (1440, "light"), (390, "light"), (1440, "dark")]
PICTURES = os.environ.get("CONSOLE_PICTURES")


def inspect(person, name):
    """Gives what is wrong with the page that a person is on."""
    page, faults = person.page, []
    page.evaluate(Path(os.environ["NODE_LIBRARIES"], "axe-core/axe.min.js").read_text() + ";null")
    for width, scheme in VIEWS:
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        seen = page.evaluate(LOOK)
        found = [] if seen == {"scrolls": False, "is_dark": scheme == "dark", "mouse_only": 0} else [seen]
        if PICTURES or (width, scheme) in VIEWS[:2]:
            found += page.evaluate(AXE)
        if PICTURES:
            page.screenshot(path=Path(PICTURES, f"{name}-{width}-{scheme}.png"), full_page=True)
        faults += [f"{name} at {width} in {scheme}: {fault}" for fault in found]
    return faults


def every_screen_passes_axe_and_fits_wide_and_narrow_in_light_and_dark(offcut):
    usual, held = offcut.hold_a_run("prod", {"shop": "shop", "long" * 30 + HOSTILE: "blog" * 30})
    offcut.back_up("prod", {"db": "db"}, [5], kind="full")
    offcut.back_up("prod", {"db": "db"}, [4, 1], kind="incremental")
    write("stray/export.csv", days_old=90)
    write("fresh/new.csv")
    token, admin, faults = offcut.token("operator", "admin"), offcut.stranger(), []

    def screen(name, person):
        faults.extend(inspect(person, name))

    screen("sign-in", admin.open("/").sign_in("wrong"))
    screen("home", admin.sign_in(token))
    screen("held-run", admin.click("Review the run"))
    screen("plan", admin.click("Plan"))
    screen("runs", admin.click("Runs"))
    screen("ended-run", admin.open(f"/runs/{usual}"))
    screen("undo", admin.click("Undo"))
    screen("sites", admin.click("Sites"))
    screen("site", admin.click("db"))
    screen("hold", admin.click("Hold"))
    admin.click("Go back")
    screen("retire", admin.click("Retire").fill("Keep its backups for", "6m").click("Retire the site"))
    screen("search", admin.search("o"))
    screen("why", admin.search("shop/59.tar"))
    screen("leftovers", admin.click("Leftovers"))
    screen("delete-leftovers", admin.tick("stray/export.csv").click("Delete the chosen"))
    screen("trash", admin.click("Trash"))
    screen("delete-trash", admin.tick("shop/59.tar").click("Delete the chosen"))
    screen("deleted", admin.click("Delete 1 item"))
    screen("policies", admin.click("Policies"))
    screen("policy", admin.click("nightly").fill("Every backup for", "2d").click("Preview"))
    screen("audit", admin.click("Audit log"))
    screen("resume", admin.open("/environments/prod").click("Pause").click("Resume"))
    admin.click("Resume, and enforce").open(f"/runs/{held}").click("Approve", settle=False)
    screen("queued-run", admin)
    screen("not-found", admin.open("/environments/prod/site?name=absent"))
    admin.page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    assert "critical label" in inspect(admin, "broken")[0], "axe-core is looking"
    assert faults == [], "\n".join(faults)


def the_demo_and_dev_say_how_to_get_in(offcut):
    line = "demo --sites 2 --serve --listen 127.0.0.1:0"
    url, token = offcut.start(line, r"console is at (http://\S+)/ .*token: (\S+)\n").groups()
    visitor = offcut.stranger(url).open("/").sign_in(token).sees("Cleanup has deleted", "demo", "databases")
    visitor.click("Review the run").sees("the mean of 1 run").click("Approve").sees(
        "Succeeded", "can be undone"
    )

    url = offcut.start("dev --listen 127.0.0.1:0", r"console is at (http://\S+)/ .*offcut token create")[1]
    offcut.stranger(url).open("/").sees("Sign in to Offcut")
