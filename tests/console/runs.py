"""Plans and runs: reviewing, approving, cancelling, retrying, undoing and pausing."""

from pathlib import Path

from installation import ROOT, nights_in


def a_held_run_is_reviewed_approved_by_keyboard_and_undone(offcut):
    _, held = offcut.hold_a_run()
    offcut.run("hold add prod blog/20.tar --reason dispute")
    offcut.start_worker()
    admin = offcut.person("admin", "prod")
    text = admin.sees("A run of prod waits for approval", "Enforcing", "Held", "Not scheduled").text
    assert text.index("waits for approval") < text.index("With cleanup") < text.index("Last run")
    assert text.count("The brake") == 1 and admin.page.locator("figure svg:visible").count() == 1

    admin.reach_by_keyboard("Review the run").enter()
    admin.sees(
        "The brake holds this run, because", "Would go 109 109.0 kB", "usual night 4 4.0 kB", "for 7 days"
    )
    assert admin.row("shop") == ["shop nightly", "55", "2", "55.0 kB", "3"]
    assert admin.row("blog") == ["blog nightly", "54", "2", "54.0 kB", "4"]
    assert admin.page.locator("section", has_text="By reason").locator("td").all_inner_texts()[1:3] == [
        "109",
        "4",
    ]

    # These fall due behind the page's back, so its answer does not cover them.
    offcut.run("hold remove prod blog/20.tar")
    offcut.keep(1)
    admin.reach_by_keyboard("Approve: delete 109 backups").enter()
    admin.sees(
        "Succeeded", "Put in the trash 109 files (109.0 kB)", "1 warning", "not in the plan that was approved"
    )
    left = {backup["location"] for backup in offcut.run("backup list prod")}
    assert left == {f"{site}/{night}.tar" for site in ("shop", "blog") for night in range(3)} | {
        "blog/20.tar"
    }
    [entry] = offcut.log("--event RUN_APPROVED")
    assert (entry["principal"], entry["detail"]["delete"]) == ("token:admin-0", 109)

    admin.reach_by_keyboard("Undo").enter().reach_by_keyboard("Bring back 109 items").enter()
    admin.sees("Restored 109 items (109.0 kB)").click("Back to the run").sees("This run was undone")
    assert (len(offcut.run("backup list prod")), len(offcut.run("hold list prod"))) == (116, 109)
    admin.click("Lift the holds").click("Lift the holds on 109 items (109.0 kB)").lacks("This run was undone")
    assert offcut.run("hold list prod") == [] and admin.page.url.endswith(held)

    admin.page.keyboard.press("/")
    admin.page.keyboard.type("shop/59.tar")
    admin.enter().sees("shop/59.tar In the trash")
    admin.reach_by_keyboard("Skip to the content").page.keyboard.press("Enter")
    admin.page.wait_for_selector("main:focus")


def a_slow_plan_shows_its_progress_and_a_stale_one_deletes_no_more_than_it_showed(offcut):
    offcut.create("prod", "--brake off")
    admin = offcut.person("admin")
    for tab, advice in [
        ("Runs", "See what one would do"),
        ("Sites", "offcut backup import"),
        ("Trash", "--trash 7d"),
    ]:
        admin.open("/environments/prod").click(tab).sees(advice)
    admin.click("Plan").sees("Nothing is due now")
    offcut.keep(8)
    offcut.back_up("prod", {"shop": "shop"}, range(10))

    scriptless = offcut.person("viewer", java_script_enabled=False)
    with offcut.locking("backups"):
        admin.click("Plan", settle=False).sees("Planning…")
        assert admin.page.get_by_role("progressbar").is_visible()
        assert "Planning…" in scriptless.page.goto("/environments/prod/plan").text()
    admin.settle().sees("Delete 2 backups (2.0 kB)?", "This cannot be undone").lacks("Planning…")
    scriptless.waits_to_see("Only an admin can go on")

    offcut.run("env update prod --trash 1d")
    assert admin.click("Run now").sees("That page was out of date", "brought back for 1 day").status == 409
    offcut.run("env update prod --trash off")
    assert admin.click("Run now").sees("That page was out of date").status == 409
    assert offcut.run("runs list") == []

    admin.click("Run now: delete 2 backups", settle=False).sees("Queued", "Waiting for a worker")
    admin.click("Cancel the run").sees("Cancelled").click("Retry").sees("Delete 2 backups (2.0 kB)?")
    offcut.keep(5)
    admin.click("Retry: delete 2 backups", settle=False).sees("Queued")
    with offcut.locking("fences", "SHARE"):
        offcut.start_worker()
        admin.waits_to_see("Deleting: 0 of 2 done").sees("Running")
    admin.settle().sees("Succeeded", "Deleted for good 2 files (2.0 kB)")
    assert nights_in("shop") == list(range(8))

    admin.open("/environments/prod/site?name=shop").click("Pause").sees(
        "This environment is paused", "Calendar"
    )
    assert offcut.run("env show prod")["mode"] == "paused"
    assert not admin.click("Plan").sees("until the environment is resumed").offers("Run now")
    admin.click("Resume").sees("would delete 3 backups (3.0 kB)").click("Resume, and enforce").sees(
        "Enforcing"
    )
    tenant = offcut.person("admin", "prod").click("Pause")
    assert not tenant.sees("This environment is paused").offers("Resume")
    admin.open("/environments/prod/resume").click("Resume, and only report").sees("Reporting only")

    admin.click("Plan")
    ROOT.rename("unmounted")
    admin.click("Run now").sees("Failed", "1 failure", str(ROOT.resolve()))
    admin.open("/").sees("The last run failed").click("See the run")
    Path("unmounted").rename(ROOT)
    admin.click("Retry").click("Retry: delete 3 backups").sees("Succeeded").lacks("failure")
    assert nights_in("shop") == list(range(5))

    # More plans wait than the server has connections to the catalog.
    crowd, token = offcut.stranger().open("/"), offcut.token("crowd", "viewer")
    form = {"token": token, "form_key": crowd.form_key}
    admin.open("/environments/prod/runs")
    with offcut.locking("backups"):
        for _ in range(7):
            crowd.send("POST", "/sign-in", form)
            for tab in range(3):
                assert "Planning…" in crowd.send("GET", f"/environments/prod/plan?tab={tab}").text()
        admin.click("Pause").sees("This environment is paused")
