from playwright.sync_api import expect

from tests.browser.steps import go, review, type_phrase

MANY_ORDERS = """
sent = Order.objects.get(symbol="BTC/USDT")
for number in range(998):
    order = Order(symbol="ETH/USDT", status="blocked", idempotency_key=number)
    for name in ("trader", "account", "side", "order_type", "quantity", "expires_at"):
        setattr(order, name, getattr(sent, name))
    order.save()
    PollingState.objects.create(order=order, account=order.account)
"""


def confirm(page, phrase):
    expect(page.get_by_label("to confirm")).to_be_focused()
    page.keyboard.type(phrase)
    page.keyboard.press("Enter")


def test_buying_500_usdt_of_btc_from_the_keyboard(page, desk, install):
    page.goto(f"{install.url}/?symbol=ETH/USDT")
    keys = page.keyboard
    keys.type("/btc")
    expect(page.locator("#matches a")).to_have_text(["BTC/USDT", "ETH/BTC"])
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("BTC/USDT")
    page.wait_for_load_state()
    loads = []
    page.on("domcontentloaded", loads.append)

    for key in ("b", "Tab", "5", "0", "0", "Enter"):
        keys.press(key)
    expect(page.locator("#fee")).to_have_text("about 0.50 USDT (0.1% taker)")
    confirm(page, "buy 0.01 btc")

    expect(page.locator("#status")).to_have_text("Filled")
    expect(page.locator("#position")).to_contain_text("0.85 BTC")
    expect(page.get_by_label("or amount")).to_have_value("")
    assert (desk.wallet("USDT")[2], loads) == ("24349.5", [])


def test_changing_and_canceling_from_the_keyboard(page, desk):
    desk.place(price="49000")
    expect(page.locator("#working")).to_contain_text("49,000.00")

    page.keyboard.press("e")
    page.keyboard.press("Enter")
    expect(page.locator("#panel").get_by_label("Limit price")).to_be_focused()
    page.keyboard.type("48000\n")
    confirm(page, "replace with buy 0.01 btc")
    expect(page.locator("#status")).to_have_text("Open")
    expect(page.locator("#ended")).to_contain_text("Canceled")
    expect(page.locator("#working .status")).to_have_text(["Open"])

    page.keyboard.press("x")
    page.keyboard.press("Enter")
    confirm(page, "cancel btc/usdt")
    expect(page.locator("#status")).to_have_text("Canceled")
    assert desk.wallet("USDT")[1] == "0"


def test_protecting_a_position_and_then_closing_it(page, desk):
    page.get_by_role("link", name="Protect BTC").click()
    expect(page.get_by_label("Stop-loss")).to_be_focused()
    page.keyboard.type("48000\n")
    confirm(page, "protect 0.84 btc")
    expect(page.locator("#working tr", has_text="Stop")).to_contain_text("Open")

    page.get_by_role("button", name="Close BTC").click()
    expect(page.locator("#cancels-first")).to_contain_text("Bracket on 0.84 BTC/USDT")
    confirm(page, "close 0.84 btc")

    expect(page.locator("#status")).to_have_text("Filled")
    expect(page.locator("#position")).to_have_count(0)
    assert desk.wallet("BTC") == ("0", "0", "0")
    assert [plan["status"] for plan in desk.get("/plans")["items"]] == ["canceled"]


def test_finding_one_order_among_1000(page, desk, install):
    wanted = desk.place("buy", "1", symbol="LINK/USDT")
    desk.place()
    install.ok("shell", "-c", MANY_ORDERS)
    go(page, "Orders")
    rows = page.locator("#live tbody tr")
    expect(rows).to_have_count(25)

    for typed in ("linkusdt", wanted["client_order_id"]):
        page.keyboard.press("/")
        page.keyboard.press("ControlOrMeta+a")
        with page.expect_event("load"):
            page.keyboard.type(f"{typed}\n")
        expect(rows).to_have_id(f"order-{wanted['id']}")

    page.get_by_label("Search").fill("eth")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as CSV").click()
    assert download.value.path().read_text(encoding="utf-8").count("ETH/USDT") == 998


def test_a_click_on_a_price_fills_in_the_ticket_which_then_keeps_what_was_typed(page):
    page.get_by_role("button", name="49,990.00").click()
    expect(page.get_by_role("radio", name="Limit", exact=True)).to_be_checked()
    expect(page.get_by_label("Quantity")).to_be_focused()
    page.get_by_role("radio", name="25%").check()
    page.get_by_label("Quantity").fill("0.02")

    for leave in (
        lambda: (go(page, "Wallet"), page.go_back()),
        lambda: page.get_by_role("navigation", name="Account").get_by_role("link").click(),
    ):
        leave()
        page.wait_for_load_state()
        expect(page.get_by_label("Limit price")).to_have_value("49990")
        expect(page.get_by_label("Quantity")).to_have_value("0.02")
        expect(page.get_by_role("radio", name="25%")).not_to_be_checked()


def test_a_confirmation_whose_answer_is_lost_says_so_and_can_be_repeated(page, desk):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    review(page, "0.01")
    expect(page.get_by_label("to confirm")).to_be_focused()
    page.route("**/review/", lose_the_answer, times=1)
    type_phrase(page, "BUY 0.01 BTC")
    expect(page.get_by_role("alert")).to_contain_text("may or may not have been carried out")
    assert ("quantity" in page.url, page.locator("#quantity").input_value()) == (False, "")

    type_phrase(page, "BUY 0.01 BTC")

    expect(page.locator("#status")).to_have_text("Filled")
    assert desk.wallet("BTC")[2] == "0.85"


def test_a_price_never_goes_to_another_markets_order_and_the_star_keeps_the_ticket(page, desk):
    desk.place("buy", "0.1", "3300", "ETH/USDT")
    page.get_by_role("link", name="Change…").click()
    price = page.locator("#panel").get_by_label("Limit price")
    expect(price).to_be_focused()
    page.get_by_role("button", name="49,990.00").click()
    expect(price).to_have_value("3300")

    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Sell").check()
    page.get_by_label("Quantity").fill("0.02")
    page.get_by_role("button", name="Add to favourites").click()
    expect(page.get_by_role("button", name="Remove from favourites")).to_be_visible()
    expect(page.get_by_label("Quantity")).to_have_value("0.02")
    page.wait_for_load_state()
    page.get_by_role("navigation", name="Favourites").get_by_role("link").click()
    expect(page.get_by_label("Quantity")).to_have_value("")
    expect(page.get_by_role("radio", name="Sell")).to_be_checked()
