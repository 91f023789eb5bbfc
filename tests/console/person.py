"""Someone at a browser. Every page that they see is checked for script errors, foreign requests and injected markup."""

import re

import playwright.sync_api

# Only a broken test waits this long, in milliseconds.
PATIENCE = 180_000

LOOK = """() => ({
    text: document.body.innerText,
    injected: document.querySelectorAll('b, iframe, body script, img:not(.brand img)').length,
})"""


class Person:
    def __init__(self, browser, url, **options):
        self.url, self.faults = url, []
        self.context = browser.new_context(base_url=url, viewport={"width": 1440, "height": 900}, **options)
        self.context.set_default_timeout(PATIENCE)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self.note_message)
        self.page.on("request", self.note_request)

    def note_message(self, message):
        # Chromium also logs each page that is a refusal.
        if message.type == "error" and "responded with a status of 4" not in message.text:
            self.faults.append(message.text)

    def note_request(self, request):
        if not request.url.startswith((self.url + "/", "data:")):
            self.faults.append(f"it fetched {request.url}")

    def sign_in(self, token):
        self.fill("Token", token)
        return self.click("Sign in")

    def open(self, address):
        self.status = self.page.goto(address).status
        return self.settle()

    def settle(self):
        """Waits until nothing on the page is still being worked out."""
        self.page.wait_for_selector("[data-live]", state="detached")
        return self

    def control(self, name):
        pattern = re.compile(r"^\s*" + re.escape(name).replace(r"\ ", r"\s"))
        return self.page.locator("main, header").locator("a, button").filter(has_text=pattern)

    def leave_by(self, action, settle=True):
        with self.page.expect_navigation() as navigation:
            action()
        # A link to a place on the same page brings no response.
        self.status = navigation.value.status if navigation.value else self.status
        return self.settle() if settle else self

    def click(self, name, settle=True):
        """Follows the first link or button whose text starts with the name."""
        assert self.offers(name), f"{self.page.url} offers no {name!r}:\n{self.text}"
        return self.leave_by(self.control(name).first.click, settle)

    def reach_by_keyboard(self, name):
        for _ in range(60):
            self.page.keyboard.press("Tab")
            focus = "(e => [e.innerText, getComputedStyle(e).outlineStyle])(document.activeElement)"
            text, outline = self.page.evaluate(focus)
            if text.startswith(name):
                assert outline != "none", f"the focus on {name!r} cannot be seen"
                return self
        raise AssertionError(f"the Tab key does not reach {name!r}:\n{self.text}")

    def enter(self):
        return self.leave_by(lambda: self.page.keyboard.press("Enter"))

    def offers(self, name):
        return self.control(name).count() > 0

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, label, text):
        self.field(label).fill(text)
        return self

    def tick(self, *labels):
        for label in labels:
            assert self.field(label).count() == 1, f"{label!r} cannot be chosen:\n{self.text}"
            self.field(label).check()
        return self

    def search(self, text):
        return self.fill("Site, path or URL", text).click("Search")

    @property
    def text(self):
        seen = self.page.evaluate(LOOK)
        assert seen["injected"] == 0, f"a name became markup on {self.page.url}"
        return " ".join(seen["text"].split())

    def sees(self, *parts):
        text = self.text
        for part in parts:
            assert part in text, f"{self.page.url} does not say {part!r}:\n{text}"
        return self

    def lacks(self, *parts):
        text = self.text
        for part in parts:
            assert part not in text, f"{self.page.url} says {part!r}:\n{text}"
        return self

    def waits_to_see(self, part):
        try:
            self.page.get_by_text(part).first.wait_for()
        except playwright.sync_api.TimeoutError:
            raise AssertionError(f"{part!r} never came on: {self.text}") from None
        return self

    def row(self, subject):
        """The cells of the first row that holds this text."""
        self.sees(subject)
        cells = self.page.locator("tbody tr").filter(has_text=subject).first.locator("td").all_inner_texts()
        return [" ".join(cell.split()) for cell in cells]

    def send(self, method, address, form=None, headers=None):
        """A request with this browser's cookies, which no page has made."""
        return self.context.request.fetch(address, method=method, form=form, headers=headers, max_redirects=0)

    @property
    def form_key(self):
        return self.page.locator("[name=form_key]").first.input_value()
