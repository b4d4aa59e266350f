from tests.support.exchange import API_KEY, API_SECRET

KEYS = {"key": API_KEY, "secret": API_SECRET}


def switch_on(client, account):
    seen = client.get("/accounts/mine/activate/").context["seen"]
    client.post("/accounts/mine/activate/", {"seen": seen})
    account.refresh_from_db()
