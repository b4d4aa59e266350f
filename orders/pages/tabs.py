"""The choice of profile and mode above the desk, the portfolio and statements."""

from typing import Any

from orders.dashboard.desk import Tab, tabs_of
from sibyl.access.models import Mode
from sibyl.access.pages import PageRequest
from sibyl.core.errors import NotFound


def chosen_tab(request: PageRequest) -> tuple[Tab | None, dict[str, Any]]:
    """The tab in the address or else the user's first, and the context that shows the choice."""
    tabs, wanted = tabs_of(request.user), request.GET.get("tab")
    tab = next((tab for tab in tabs if not wanted or tab.key == wanted), None)
    if wanted and tab is None:
        raise NotFound("not_found", "You have no account under this profile and mode.")
    return tab, {"tabs": tabs, "tab": tab, "is_live": tab and tab.mode == Mode.LIVE}
