"""The system's Chromium, driven by Playwright. It reaches nothing but loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.needs import need

NAMES = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
PATIENCE_MS = 60_000  # only ends a test that has already failed


@contextmanager
def running_browser():
    """Keep it to a module's scope: Playwright runs an event loop in this thread meanwhile."""
    program = next(filter(None, map(shutil.which, NAMES)), None)
    need(program, "Chromium is missing. Run: apt-get install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    how = {"executable_path": program, "args": OFFLINE, "ignore_default_args": ["--disable-back-forward-cache"]}
    with sync_playwright() as playwright, playwright.chromium.launch(**how) as browser:
        yield browser


@contextmanager
def open_page(browser, **options):
    """A tab with cookies of its own. A script's error, or a breach of the page's content policy, fails the test."""
    faults = []
    with browser.new_context(**{"viewport": {"width": 1100, "height": 800}} | options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert not faults, faults


def keep_cached_pages(page):
    """The console reloads a page that the back/forward cache restores. After this, it stays as stale as it was left."""
    note = "window.restored = event.persisted; event.stopImmediatePropagation()"
    page.add_init_script(f"addEventListener('pageshow', (event) => {{ {note} }})")


def back_through_the_cache(page):
    page.go_back(wait_until="commit")  # a restored page does not load
    assert page.evaluate("window.restored"), "the browser did not keep the page"
