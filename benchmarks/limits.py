"""A one-step order under many limit rows, beside the same under none."""

from benchmarks.load import Request, in_turns, one_step_order
from benchmarks.report import Row, medians, profile
from benchmarks.sites import Site, new_site, postgres_urls

ROWS = 300


def measure(quick: bool) -> list[Row]:
    rounds, rows = 2 if quick else 20, []
    with postgres_urls(4) as urls:
        for all_apply in (False, True):
            rows += _orders("SQLite", rounds, all_apply, {}, {})
            settings = ({"DATABASE_URL": urls.pop()} for _ in range(2))
            rows += _orders("PostgreSQL", rounds, all_apply, *settings)
    return rows


def _orders(database: str, rounds: int, all_apply: bool, *env: dict[str, str]) -> list[Row]:
    with new_site("instant", **env[0]) as limited, new_site("instant", **env[1]) as plain:
        limited.call("furnish", "add_limit_rows", ROWS, all_apply)
        profiles = []
        for site, under in ((limited, f"{ROWS} covering limit rows"), (plain, "no limit rows")):
            site.call("furnish", "waive_confirmation")
            if all_apply:
                name = f"A one-step order without HTTP, under {under}, {database}"
                profiles.append(profile(name, site.call("phases", "place", 2 * rounds)))
            site.serve()
        timed = in_turns((limited, plain), _some_orders, rounds, 5)
    which = "all" if all_apply else "four"
    name = f"An order under {ROWS} limit rows, {which} of which cover it, beside none, {database}"
    return [medians(name, *timed, 1.25), *profiles]


def _some_orders(site: Site, count: int) -> list[Request]:
    return [one_step_order(site) for _ in range(count)]
