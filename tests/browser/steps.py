from playwright.sync_api import expect

PASSWORD = "a long test password"
TROUBLE = ".notice.error, .field-error, .errorlist, .errornote, .messagelist .error, #conflict"


def set_password(page, link):
    page.goto(link)
    page.get_by_label("New password", exact=True).fill(PASSWORD)
    page.get_by_label("New password confirmation").fill(PASSWORD)
    page.get_by_role("button", name="Save and sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return page


def go(page, name):
    page.get_by_role("navigation", name="Main").get_by_role("link", name=name).click()
    page.wait_for_load_state()


def review(page, quantity, price=None):
    go(page, "Ticket")
    page.get_by_label("Quantity").fill(quantity)
    if price:
        page.get_by_role("radio", name="Limit", exact=True).check()
        page.get_by_label("Limit price").fill(price)
    page.get_by_role("button", name="Review order").click()


def type_phrase(page, phrase):
    page.get_by_label("to confirm").fill(phrase)
    page.get_by_label("to confirm").press("Enter")


def open_outcome(page):
    """From the trading screen to the page of the order or plan that was just confirmed."""
    page.locator("#outcome .outcome a").click()
    page.wait_for_load_state()


def pick_market(page, typed):
    page.get_by_label("Find a market").fill(typed)
    page.get_by_label("Find a market").press("Enter")
