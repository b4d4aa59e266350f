"""A desk's day in the browser, in which every form is posted. A day can be run again."""

from collections import defaultdict

from benchmarks.forms import accounts, office, security, trading
from benchmarks.forms.person import People, Post
from benchmarks.sites import Site


class DayInTheBrowser:
    def __init__(self, site: Site) -> None:
        self.times = defaultdict[str, list[float]](list)
        self.posts: list[Post] = []
        site.call("busy_desk", "add_other_accounts")
        self.people = People(site, self.times, self.posts)

    def run(self) -> None:
        for part in (*trading.PARTS, *accounts.PARTS, *office.PARTS, *security.PARTS):
            part(self.people)
