"""Signing in, roles, scopes and forged forms."""

import re
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from installation import AS_TEXT, HOSTILE, ROOT, nights_in, write

VIEWER, WRITER, ADMIN, INSTANCE_ADMIN = range(4)
ENV = "/environments/{env}"
PAGES = {
    VIEWER: ["/", "/search", "/policies", "/policy", "/audit", "/audit.csv", "/runs/{run}"]
    + [ENV + rest for rest in ["", "/plan", "/runs", "/why", "/audit", "/sites", "/site", "/trash"]],
    WRITER: [ENV + "/site/hold"],
    ADMIN: [ENV + rest for rest in ["/site/lift-hold", "/site/retire", "/trash/restore", "/trash/delete"]]
    + ["/runs/{run}" + rest for rest in ["/retry", "/undo", "/release"]],
    INSTANCE_ADMIN: [ENV + "/resume", ENV + "/leftovers"],
}
FORMS = {
    VIEWER: ["/sign-out"],
    WRITER: PAGES[WRITER],
    ADMIN: PAGES[ADMIN]
    + [ENV + "/pause", ENV + "/plan", ENV + "/site/unretire", "/runs/{run}", "/runs/{run}/cancel"],
    INSTANCE_ADMIN: [*PAGES[INSTANCE_ADMIN], ENV + "/leftovers/delete", "/policy"],
}
ROUTES = [
    (method, path, least)
    for method, table in [("GET", PAGES), ("POST", FORMS)]
    for least, paths in table.items()
    for path in paths
]


def address(path, env, run, site="shop"):
    name = "nightly" if path == "/policy" else site
    return f"{path.format(env=env, run=run)}?name={name}&location={site}/1.tar&reason=r&span=1d&shown=99"


def a_session_needs_a_token_hides_its_cookie_and_ends_when_the_token_is_revoked(offcut):
    token, person = offcut.token("support", "viewer"), offcut.stranger()
    person.open("/audit?event=TOKEN_CREATED").sees("Sign in to Offcut").lacks("support")
    assert person.sign_in("offcut_wrong").sees("unknown or revoked").status == 403
    person.fill("Token", token).enter().sees("Token created", "support · viewer")
    assert person.page.url.endswith("/audit?event=TOKEN_CREATED")
    person.open("/").sees("There is no environment yet", "offcut env create")

    [cookie] = [own for own in person.context.cookies() if own["name"] == "offcut_session"]
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax") and cookie["value"] not in token
    assert person.page.evaluate("document.cookie") == ""
    assert person.send("GET", "/api/v1/environments").status == 401, "the cookie is no key to the API"
    assert person.send("GET", "/nothing").json()["code"] == "route_not_found"
    assert person.open("/nothing").sees("There is no page at this address").status == 404

    person.open("/")
    assert person.faults == []
    inject = """() => new Promise(refused => {
        addEventListener('securitypolicyviolation', event => refused(event.effectiveDirective));
        document.head.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}));
        if (window.ran) refused('nothing');
    })"""
    assert person.page.evaluate(inject) == "script-src-elem"
    policy = person.send("GET", "/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    person.faults.clear()

    person.click("Sign out").sees("Sign in to Offcut")
    person.context.add_cookies([cookie])
    person.open("/").sees("Sign in to Offcut")
    assert person.send("POST", "/sign-in", {"token": token}).status == 403
    form = {"token": token, "form_key": person.form_key}
    for elsewhere in ["//example.test", "/\\example.test", "https://example.test", "/\t/example.test"]:
        assert person.send("POST", f"/sign-in?next={quote(elsewhere)}", form).headers["location"] == "/"
    assert (
        "; Secure"
        in person.send("POST", "/sign-in", form, {"x-forwarded-proto": "https"}).headers["set-cookie"]
    )
    assert person.send("POST", "/sign-in", {"token": "x" * (5 << 20)}).status == 413

    person.sign_in(token).sees("support · viewer")
    offcut.sql("UPDATE offcut.sessions SET ends_at = now()")
    person.click("Policies").sign_in(token).sees("support · viewer", "express")
    offcut.run("token revoke support")
    offcut.token("support", "admin")
    person.click("Policies").sees("Sign in to Offcut")


def each_role_has_the_rights_that_the_api_gives_it_and_no_forged_form_acts(offcut):
    source = (Path(__file__).parent / "../../console/src/routes.rs").read_text()
    assert set(re.findall(r'(GET|POST) +"(\S+)"', source)) == {route[:2] for route in ROUTES}
    usual, held = offcut.hold_a_run()
    people = [offcut.person(*role) for role in [["viewer"], ["writer"], ["admin", "prod"], ["admin"]]]
    before = offcut.log()
    controls = {
        f"/runs/{held}": {
            "Approve": ADMIN,
            "Cancel the run": ADMIN,
            "Pause": ADMIN,
            "Leftovers": INSTANCE_ADMIN,
        },
        f"/runs/{usual}": {"Undo": ADMIN},
        "/environments/prod/plan": {"Run now": ADMIN},
        "/environments/prod/site?name=shop": {"Hold": WRITER, "Retire": ADMIN},
        "/environments/prod/trash": {"Restore the chosen": ADMIN, "Delete the chosen": ADMIN},
        "/policy?name=nightly&keep_last=9&preview=1": {"Preview": VIEWER, "Save": INSTANCE_ADMIN},
    }
    for rank, person in enumerate(people):
        for page, offered in controls.items():
            person.open(page)
            assert {name: person.offers(name) for name in offered} == {
                n: rank >= r for n, r in offered.items()
            }
        key = {"form_key": person.form_key}
        for method, path, least in ROUTES:
            if method == "GET" or rank < least:
                answer = person.send(method, address(path, "prod", usual), key if method == "POST" else None)
                is_refused = answer.status == 403 and "This needs" in answer.text()
                assert is_refused if rank < least else answer.status in (200, 303), (rank, method, path)
    people[VIEWER].open("/environments/prod/leftovers").sees("Not allowed", "an admin of the whole instance")

    admin, stranger = people[INSTANCE_ADMIN], offcut.stranger()
    own, foreign = {"form_key": admin.form_key}, {"form_key": people[ADMIN].form_key}
    for method, path, _ in ROUTES:
        target = address(path, "prod", held)
        assert stranger.send(method, target).headers["location"].startswith("/sign-in")
        for form, headers in [(None, None), (foreign, None), (own, {"sec-fetch-site": "same-site"})]:
            if method == "POST":
                answer = admin.send(method, target, form, headers)
                assert answer.status == 403 and "came from another site" in answer.text(), path
    assert offcut.log() == before and len(nights_in("shop")) == 60


def crawl(person):
    """Opens one page of each kind that links lead to, and gives them all by their addresses."""
    waiting, kinds, pages = ["/"], set(), {}
    while waiting:
        page = waiting.pop(0)
        parts = urlsplit(page)
        query = parse_qs(parts.query)
        kind = (parts.path, *query, *query.get("name", []))
        if kind in kinds or parts.path == "/audit.csv":
            continue
        kinds.add(kind)
        assert person.open(page).status == 200, page
        pages[page] = person.text + person.page.content()
        waiting += person.page.evaluate("[...document.links].map(link => link.pathname + link.search)")
    return pages


def a_scoped_token_sees_nothing_of_another_environment_and_markup_stays_text(offcut):
    folder = "backups/prod/<b>"
    usual, _ = offcut.hold_a_run("prod", {HOSTILE: folder, "shop": "backups/prod/shop"})
    _, theirs = offcut.hold_a_run("zebra", {name: f"backups/zebra/{name}" for name in ("quagga", "okapi")})
    offcut.run(f"hold add zebra {folder}/5.tar --reason okapi")
    offcut.record(
        "prod", [{"site": "odd", "location": f"{folder}/odd", "taken_at": "2020-01-01", "status": HOSTILE}]
    )
    write("backups/zebra/stray-okapi.tar", days_old=90)
    write(f"{folder}/<img src=x>.tar", days_old=90)
    secrets = re.compile(f"zebra|quagga|okapi|{theirs[:8]}")

    admin = offcut.person("admin").sees("zebra")
    admin.open("/environments/prod/leftovers").tick(f"{folder}/<img src=x>.tar").click("Delete the chosen")
    admin.sees("<img src=x>.tar").click("Delete 1 file").sees("<img src=x>.tar")
    admin.search("quagga").sees("backups/zebra/quagga/")

    tenant = offcut.person("admin", "prod")
    tenant.search("<script>").sees(AS_TEXT).click("Hold").fill("Reason", HOSTILE).click("Hold the site")
    tenant.sees(f"none of its backups is deleted: {AS_TEXT}")
    assert tenant.page.title().startswith(AS_TEXT)
    tenant.click("Lift the hold").sees(AS_TEXT).click("Lift the hold on")
    tenant.search(HOSTILE + "?").sees(f"{AS_TEXT}? No record")

    pages = crawl(tenant)
    for path in [
        "/audit",
        "/policy",
        f"/runs/{usual}/undo",
        "/plan",
        "/site",
        "/site/retire",
        "/why",
        "/trash",
    ]:
        assert any(urlsplit(page).path.endswith(path) for page in pages), f"no link led to {path}"
    assert sum(AS_TEXT in content for content in pages.values()) >= 6
    for page in [
        "/policy?name=nightly&keep_last=1&preview=1",
        f"/environments/prod/why?location={folder}/5.tar",
        "/search?q=agg",
        "/search?q=backups",
        f"/audit?run={theirs}",
    ]:
        pages[page] = tenant.open(page).page.content().replace(theirs, "")
    pages["/audit.csv"] = tenant.send("GET", "/audit.csv").text()
    assert {page: found[0] for page, content in pages.items() if (found := secrets.search(content))} == {}
    tenant.open("/policies")
    assert tenant.row("nightly")[2] == "2" and admin.open("/policies").row("nightly")[2] == "4"
    for pasted in ["backups/zebra/quagga/1.tar", f"{ROOT.resolve()}/backups/zebra/quagga/59.tar"]:
        tenant.search(pasted).lacks("Taken", "In the trash", "1.0 kB")

    key = {"form_key": tenant.form_key}
    for method, path, least in ROUTES:
        if "{" in path and least < INSTANCE_ADMIN:
            for env, run in [("zebra", theirs), ("absent", "0" * 32)]:
                answer = tenant.send(method, address(path, env, run, "x"), key if method == "POST" else None)
                assert answer.status == 403 and "is only for environment prod" in answer.text(), path
    assert tenant.send("GET", "/audit.csv?environment=zebra").status == 403
    tenant.open("/audit?environment=zebra").sees("is only for environment prod").lacks("quagga")
    [entry] = re.findall(r"restore\?id=(\d+)", admin.search("backups/zebra/quagga/59.tar").page.content())
    tenant.open(f"/environments/prod/trash/delete?id={entry}").sees("Nothing in the trash is chosen")
    assert "Deleted 0 items" in tenant.send("POST", f"/environments/prod/trash/delete?id={entry}", key).text()
    assert 59 in nights_in("backups/zebra/quagga")
