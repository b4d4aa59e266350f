"""Steps that the tests of the kill switch share."""


def switch(officer, **scope):
    return officer.freeze(cancel_open_orders=True, **scope)["kill_id"]


def counts(desk, kill_id):
    report = desk.get(f"/kills/{kill_id}")
    return {state: n for state, n in report["counts"].items() if n}, report["clear"]


def confirm(desk, review):
    return desk.post(f"/kills/{review['id']}/confirm", confirmation=review["confirmation"])


def rest(desk, number=3):
    return [desk.place("buy", "1", f"{80 + each / 10:.1f}", "SOL/USDT") for each in range(number)]
