"""Entries and breaks in the risk office."""

import pytest

from orders.models import Break, Entry
from tests.support.books import holdings, settle_books

pytestmark = pytest.mark.slow

CASH = {"kind": "assignment", "account": "main", "asset": "usdt", "quantity": "1 000,5"}


@pytest.fixture
def found(shared, binance, clock):
    settle_books(clock)
    binance.credit("SOL", "2")
    settle_books(clock, 10)
    return Break.objects.get()


def test_a_break_leads_from_the_home_page_to_its_explanation(found, shared, bob, office):
    address = f"/admin/explain/{found.pk}/"
    assert address in office.get("/admin/").text
    assert address in office.get(f"/admin/orders/break/{found.pk}/change/").text
    typed = {"kind": "deposit", "note": "From cold storage", "trader": bob.user.pk, "cost": "150"}

    wrong = office.post(address, typed | {"kind": "transfer", "cost": ""})
    assert "Name the transfer" in wrong.text
    for _ in range(2):
        page = office.post(address, typed, follow=True)
        assert "explained by officer. Deposit: From cold storage" in page.text

    assert holdings(shared, "quantity", "cost")["bob", "SOL"] == ("2", "150")
    assert 'id="breaks"' not in office.get("/admin/").text
    assert office.get(f"/admin/orders/entry/?of_break={found.pk}").context["cl"].result_count == 3


def test_the_portfolio_links_to_an_accounts_open_breaks(found, office):
    link = office.get("/portfolio/").text.split('">1 difference to explain')[0].split('"')[-1]
    assert list(office.get(link.replace("&amp;", "&")).context["cl"].result_list) == [found]


def test_an_entry_is_recorded_once_and_can_be_reversed(found, shared, bob, office):
    key = office.get("/admin/record/").context["form"]["key"].value()
    typed = CASH | {"key": key, "trader": bob.user.pk, "note": "<b>Seed</b>"}
    for _ in range(2):
        page = office.post("/admin/record/", typed, follow=True)
    assert "Assignment of 1,000.5 USDT is recorded" in page.text
    assert ("<b>Seed" in page.text, holdings(shared)["bob", "USDT"]) == (False, "1000.5")

    entry = Entry.objects.get(kind="assignment")
    office.post(f"/admin/orders/entry/{entry.pk}/act/reverse/", {"answer": "A slip"})

    assert holdings(shared)["bob", "USDT"] == "0"


def test_a_refused_entry_keeps_what_was_typed(found, bob, office):
    typed = CASH | {"key": "a-key", "trader": bob.user.pk, "note": "Seed", "quantity": "2e9"}
    form = office.post("/admin/record/", typed).context["form"]
    assert form.errors == {"quantity": ["The house holds only 1,000,000 USDT."]}
    assert form["note"].value() == "Seed"


@pytest.mark.parametrize("model", ["entry", "break"])
def test_not_even_a_superuser_can_edit_or_delete(found, desk_for, signed_in, model):
    browser = signed_in(desk_for("owner", "officer", superuser=True))
    for page in ("add", "1/change", "1/delete"):
        assert browser.post(f"/admin/orders/{model}/{page}/", {"post": "yes"}).status_code == 403
