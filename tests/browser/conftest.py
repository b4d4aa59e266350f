import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.steps import set_password

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
REPORT_VIOLATIONS = """
document.addEventListener("securitypolicyviolation", (event) => reportViolation(
  `${event.effectiveDirective} refused ${event.blockedURI} on ${event.documentURI}`));
"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("Browser tests need chromium on PATH.")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[only_loopback])


@pytest.fixture
def open_page(browser):
    """Opens pages, and fails the test if a script on one raised or its policy was violated."""
    contexts, errors = [], []

    def new_page(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].expose_function("reportViolation", lambda text: errors.append(text))
        contexts[-1].add_init_script(REPORT_VIOLATIONS)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        return page

    new_page.errors = errors
    yield new_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def desk(browser, install):
    """The owner's API on a new server, where BTC is pinned at 49,990 / 50,000."""
    desk = install.start().desk()
    desk.pin("49990", "50000")
    return desk


@pytest.fixture
def page(open_page, install, desk):
    return set_password(open_page(), install.password_link)
