"""A site's page, and the search that leads to it."""

from datetime import timedelta

from installation import ROOT, nights_in, taken


def day(time):
    return f"{time.day} {time:%b %Y}"


def a_site_shows_its_chains_and_classes_and_is_found_held_and_retired(offcut):
    offcut.run("policy set cooling --keep-last unlimited --cool-after 30d")
    in_bucket = {"site": "media", "policy": "cooling"}
    offcut.record(
        "cloud",
        [{**in_bucket, "location": f"{k}.tar", "taken_at": taken(n)} for k, n in [("old", 40), ("new", 0)]],
    )
    assert offcut.run("run cloud --inline --yes")["files_moved"] == 1
    offcut.create("prod")
    offcut.keep(3)
    shop = {"shop.example": "shop/a b"}
    offcut.back_up("prod", shop, [4, 70], kind="full")
    offcut.back_up("prod", shop, [3, 2, 1], kind="incremental")
    offcut.back_up("prod", {"shop.test": "other"}, [0])
    offcut.run("run prod --inline --yes")
    offcut.back_up("prod", shop, [140], kind="full")

    support = offcut.person("viewer")

    def backup(nights_ago, key=None):
        support.click(f"{taken(nights_ago):%b %Y}")
        return support.row(key or f"shop/a b/{nights_ago}.tar")

    support.search("media").sees("Move a kept backup to cool storage after 30 days", "In a colder class")
    assert (
        backup(40, "old.tar")[0] == "old.tar In REDUCED_REDUNDANCY" and backup(0, "new.tar")[0] == "new.tar"
    )

    support.search("SHOP").sees("shop.example", "shop.test")
    support.search("https://shop.example/").sees("Policy nightly", "Keep every backup for 3 days.")
    last_goes = day(taken(1) + timedelta(days=3))
    name, _, size, state, reason, _ = backup(4)
    assert (name, size, state) == ("shop/a b/4.tar Full", "1.0 kB", "Needed") and "3.tar" in reason
    name, _, _, state, _, goes = backup(2)
    assert (name, state, goes) == ("shop/a b/2.tar Incremental", "Kept", "No set date"), "the newest needs it"
    assert backup(140)[3::2] == ["Due", "In the next run"]
    assert backup(70)[3] == "In the trash"
    days = support.page.locator(".month .day:not(:empty)").all_inner_texts()
    assert sorted(days) == list("FFFIII")
    offcut.back_up("prod", shop, [0], kind="full")
    support.open(support.page.url.split("#")[0])
    assert backup(4)[5] == last_goes, "a base goes with the last backup that needs it"

    for pasted in [
        "shop/a b/1.tar",
        f"{ROOT.resolve()}/shop/a b/1.tar",
        "https://cdn.test/x/shop/a%20b/1.tar?sig=1",
    ]:
        support.search(pasted).sees("shop/a b/1.tar Kept", f"Stays until {last_goes}", "Site shop.example")
    support.search("shop/a b/70.tar").sees(
        "In the trash until", "An admin can restore it", "Put in the trash by a run"
    )
    offcut.run("trash empty prod --yes")
    support.search("shop/a b/70.tar").sees("shop/a b/70.tar Deleted").click("a run").sees("Succeeded")
    support.search("s3://elsewhere/nothing").sees("No site has this name", "Paste a site's name")
    assert support.field("Site, path or URL").input_value() == "s3://elsewhere/nothing"

    writer = offcut.person("writer", "prod").click("Sites").click("shop.example").click("Hold")
    assert writer.fill("Reason", "x" * 1025).click("Hold the site").sees("the limit is 1024").status == 422
    assert writer.field("Reason").input_value() == "x" * 1025
    writer.fill("Reason", "a dispute").click("Hold the site").sees(
        "none of its backups is deleted: a dispute"
    )
    assert not writer.offers("Lift the hold") and offcut.run("plan prod")["totals"]["delete"] == 0

    admin = offcut.person("admin", "prod").search("shop.example")
    admin.click("Lift the hold").click("Lift the hold on 6 backups (6.0 kB)").lacks("is on hold")
    admin.click("Retire").fill("Keep its backups for", "6m").click("Retire the site").sees(
        "write 6mo or 6min"
    )
    assert admin.field("Keep its backups for").input_value() == "6m"
    offcut.back_up("prod", shop, [200], kind="full")
    admin.fill("Keep its backups for", "6mo").click("Retire the site, and then delete 6 backups (6.0 kB)")
    admin.sees("this now covers 7 backups, and that page showed 6")
    assert offcut.run("site list prod")[0]["ends_at"] is None
    admin.click("Retire the site, and then delete 7 backups").sees("This site is retired, and loses all")
    assert [site["ends_at"] is not None for site in offcut.run("site list prod")] == [True, False]
    admin.click("Put back in service").lacks("is retired")
    assert offcut.run("site list prod")[0]["ends_at"] is None and len(nights_in("shop/a b")) == 7
