"""The `sibyl` command, with a venue that answers at once and the bare endpoint added."""

import os
from datetime import timedelta

import django
from django.urls import path

from sibyl.cli import main


def add_to_sibyl() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "sibyl.settings"
    django.setup()

    from benchmarks.inside import bare_endpoint, instant_venue
    from orders.venues import EXCHANGES
    from sibyl.urls import urlpatterns

    EXCHANGES.update(instant=instant_venue.Instant, troubled=instant_venue.Troubled)
    if os.environ.get("BENCH_NO_BURST"):
        EXCHANGES["binance"].burst = timedelta(0)
    # Beside Sibyl's own API, so that both are found after as many patterns.
    routes = [str(each.pattern) for each in urlpatterns]
    urlpatterns.insert(routes.index("api/v1/") + 1, path("api/bare/", bare_endpoint.api.urls))


# A web process that is spawned, not forked, imports this module under the second name.
if __name__ in ("__main__", "__mp_main__"):
    add_to_sibyl()
if __name__ == "__main__":
    main()
