"""A real server whose accounts take bots."""


def serve_kraken(install, kraken):
    kraken.closes["BTC/USDT"] = ["50000"] * 720
    install.env |= {"SIBYL_VENUE_URL_KRAKEN": kraken.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}
    keys = dict(zip(("SIBYL_API_KEY", "SIBYL_API_SECRET"), kraken.keys, strict=False))
    install.ok("addaccount", "main", "--venue", "kraken", "--member", "owner", **keys)
    turn_on = "a = Account.objects.get(pk='main'); a.binance_endpoint = True; a.save()"
    install.ok("shell", "-c", turn_on)


def start(install, account):
    """The owner's desk, with confirmation waived, and the endpoint's URL."""
    desk = install.start().desk().on(account)
    desk.pin("49990", "50000")
    desk.limit(desk.status()["profile"], trader="owner", require_confirmation=False)
    return desk, f"{install.url}/binance/{account}"
