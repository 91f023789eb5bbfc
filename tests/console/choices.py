"""Leftovers, the trash, policies and the audit log."""

import csv
import re
import shlex

from installation import ROOT, nights_in, taken, write


def exactly_the_chosen_leftovers_and_trash_are_deleted_or_restored(offcut):
    orphans = [f"managed/t-{number:032x}" for number in (1, 2, 3)]
    strays = ["stray/a", "stray/b", "stray/line\nbreak %41", "stray/line\r\nbreak A"]
    for key in strays + [f"{orphan}/part" for orphan in orphans]:
        write(key, days_old=90)
    write("fresh/new")
    usual, _ = offcut.hold_a_run()
    (ROOT / "../tables.csv").write_text(f"name,location,managed\nlive,{orphans[2]},yes\n")
    offcut.run("table import prod tables.csv")

    admin = offcut.person("admin").click("See the files").sees("7 files (7.0 kB) with no record")
    assert admin.row("fresh/new")[4] == "Kept: too new" and admin.field("fresh/new").count() == 0
    admin.click("Delete the chosen").sees("Nothing is chosen")
    admin.tick("stray/a", "stray/line\\nbreak %41").click("Delete the chosen")
    admin.sees("Delete 2 files (2.0 kB)?", "brought back for 7 days")
    offcut.run("env update prod --trash 1d")
    assert admin.click("Delete 2 files").sees("the trash has changed", "brought back for 1 day").status == 409
    assert (ROOT / "stray/a").exists()
    offcut.run(f"env update prod --root {ROOT.parent}")
    assert admin.click("Delete 2 files").sees("the root has changed").status == 409
    offcut.run(f"env update prod --root {ROOT}")
    admin.open("/environments/prod/leftovers").tick("stray/a", "stray/line\\nbreak %41").click(
        "Delete the chosen"
    )
    write("stray/later", days_old=90)
    admin.click("Delete 2 files").sees("Deleted 2 files (2.0 kB)")
    assert sorted(path.name for path in (ROOT / "stray").iterdir()) == ["b", "later", "line\r\nbreak A"]

    admin.click("Back to the leftovers").fill("Older than, in days", "soon").click("Look").sees(
        "Older than, in days:"
    )
    assert admin.field("Older than, in days").input_value() == "soon"
    admin.fill("Older than, in days", "").fill("Files in the folder", "shop").click("Look").sees(
        "No leftovers"
    )
    admin.field("Look for").select_option("directories")
    admin.click("Look").lacks(orphans[2]).tick(orphans[0]).click("Delete the chosen").click(
        "Delete 1 directory"
    )
    assert [(ROOT / orphan).exists() for orphan in orphans] == [False, True, True]

    admin.click("Trash").sees("7 items (7.0 kB)").tick("stray/a").click("Restore the chosen")
    admin.click("Restore 1 item (1.0 kB)").sees("Restored 1 item")
    assert (ROOT / "stray/a").exists() and not (ROOT / strays[2]).exists()

    tenant = offcut.person("admin", "prod").click("Trash").sees("4 items (4.0 kB)").lacks("stray", "managed")
    tenant.click("Delete the chosen").sees("Nothing in the trash is chosen").click("Back to the trash")
    tenant.tick("shop/58.tar").click("Restore the chosen").click("Restore 1 item").click("Back to the trash")
    offcut.run("hold add prod blog/58.tar --reason dispute")
    tenant.tick("Choose all on this page").field("blog/59.tar").uncheck()
    tenant.click("Delete the chosen").sees("Delete 2 items (2.0 kB) for good?", "This cannot be undone")
    tenant.click("Delete 2 items").sees("Deleted 1 item (1.0 kB) for good", "1 item stayed", "dispute")
    assert (nights_in("shop"), nights_in("blog")) == (list(range(59)), list(range(60)))
    tenant.open(f"/runs/{usual}").sees("The trash has 2 items (2.0 kB) of it")

    # Entries whose time is up are items of a plan that have no site. A scoped token is shown no leftover.
    offcut.keep(58)
    offcut.sql("UPDATE offcut.trash SET until = now()")
    admin.click("Plan").sees("It deletes 3 items (3.0 kB) for good", "By reason").lacks("By site")
    assert tenant.click("Plan").sees("It deletes 1 item (1.0 kB) for good").page.content().count("stray") == 0


def a_policy_is_previewed_before_it_is_saved_and_the_log_is_filtered_and_exported(offcut):
    offcut.create("prod", "--trash 7d --brake off")
    offcut.run("policy set nightly --keep-within 200d --keep-yearly 1 --pick last --timezone Asia/Tokyo")
    offcut.back_up("prod", {"shop": "shop"}, range(120), bytes=10**10)
    offcut.back_up("prod", {"other": "other"}, range(30), policy="pro")
    before = offcut.run("policy show nightly")

    admin = offcut.person("admin").click("Policies").click("nightly")
    admin.sees("Keep every backup for 200 days.", "Count days in Asia/Tokyo.")
    admin.fill("Every backup for", "10d").fill("Weekly backups", "some").click("Preview the change")
    assert admin.sees('Weekly backups: "some" is not a count').status == 422
    assert [admin.field(label).input_value() for label in ("Every backup for", "Weekly backups")] == [
        "10d",
        "some",
    ]
    admin.fill("Weekly backups", "").click("Preview the change").sees("Expire at once 110 1.1 TB")
    costs = re.search(r"year's cost \$(\d+) an estimate instead of \$(\d+)", admin.text.replace(",", ""))
    proposed, present = map(int, costs.groups())
    assert 0 < proposed < present / 5 and offcut.run("policy show nightly") == before
    preview = admin.page.url
    assert admin.fill("Every backup for", "11d").control("Save").is_hidden(), "the preview is of other rules"

    admin.open(preview)
    offcut.back_up("prod", {"shop": "shop"}, [120], bytes=10**10)
    admin.click("Save, and expire 110 backups (1.1 TB)").sees(
        "this now covers 111 backups, and that page showed 110"
    )
    assert offcut.run("policy show nightly") == before
    offcut.run("policy set nightly --keep-within 201d --keep-yearly 1 --pick last --timezone Asia/Tokyo")
    admin.click("Save, and expire 111 backups").sees("someone has changed the policy").click(
        "Preview the change"
    )
    admin.click("Save, and expire 111 backups").sees("The policy is saved", "Keep every backup for 10 days.")
    assert offcut.run("policy show nightly") == {**before, "keep_within": "10d"}

    run = offcut.run("run prod --inline --yes")["id"]
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", ' =HYPERLINK("x")', "a;=1", "\t=1", 'plain, "quoted"\nname']
    for name in formulas:
        offcut.run(f"hold add prod --site={shlex.quote(name)} --reason r")
    viewer = offcut.person("viewer").click("Audit log")
    viewer.field("Event").select_option("POLICY_SET")
    assert "keep within 201d → 10d" in viewer.click("Filter").lacks("shop/").row("token:admin-0")[4]
    viewer.fill("Run", "7").click("Filter").sees("Run: invalid")
    assert viewer.field("Event").input_value() == "POLICY_SET"
    viewer.fill("Run", "").fill("Since", f"{taken(-3):%Y-%m-%d}").click("Filter").sees("No entry matches")
    viewer.click("Clear the filters").fill("Environment", "absent").click("Filter").sees("No entry matches")

    viewer.open(f"/runs/{run}").click("This run in the audit log")
    rows = viewer.page.locator("tbody tr")
    assert (rows.count(), viewer.click("Next page") and rows.count()) == (
        100,
        len(offcut.log(f"--run {run}")) - 100,
    )

    def export():
        with viewer.page.expect_download() as download:
            viewer.control("Export as CSV").click()
        with open(download.value.path(), newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    trashed = [row for row in export() if row["event"] == "LOCATION_TRASHED"]
    assert sorted(row["location"].rsplit("/")[-1] for row in trashed) == sorted(
        f"{n}.tar" for n in range(10, 121)
    )
    viewer.open("/audit?event=hold_added")
    names = [row["name"] for row in reversed(export())]
    safe = [
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        ' \'=HYPERLINK("x")',
        "a;'=1",
        "\\t=1",
        'plain, "quoted"\\nname',
    ]
    assert names == safe

    many = "SELECT 'MANY', 'p', '{}' FROM generate_series(1, 4500)"
    offcut.sql(f"INSERT INTO offcut.audit (event, principal, detail) {many}")
    viewer.open("/audit")
    assert len({row["id"] for row in export() if row["event"] == "MANY"}) == 4500, "the export has every page"
