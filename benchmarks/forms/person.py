"""People who use the pages without scripts, and the time of each form that they post."""

import re
import uuid
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from bs4 import Tag
from mechanicalsoup import StatefulBrowser

from benchmarks.sites import Site
from benchmarks.writes import route_of
from tests.browser.steps import TROUBLE


class Post(NamedTuple):
    url: str
    post_data: str


class People:
    def __init__(self, site: Site, times: dict[str, list[float]], posts: list[Post]) -> None:
        self.site, self.times, self.posts = site, times, posts
        self.trader, self.officer = Person(self, site.cookie), Person(self, site.officers_cookie)
        self.owner = Person(self, site.call("furnish", "add_an_owner"))


class Person:
    def __init__(self, people: People, cookie: str = "") -> None:
        self.people, self.browser = people, StatefulBrowser()
        if cookie:
            name, value = cookie.split("=")
            self.browser.session.cookies.set(name, value, domain="127.0.0.1")

    def open(self, path: str) -> "Person":
        self.browser.open(urljoin(self.people.site.url, path), timeout=60).raise_for_status()
        return self

    def follow(self, link: str) -> "Person":
        return self.open(urljoin(self.browser.url, self._find("a", f"{link}.*")["href"]))

    def text(self, selector: str) -> str:
        return self.browser.page.select_one(selector).get_text().strip()

    def press(self, button: str, *, trouble: int = 0, **fields: object) -> "Person":
        """Post the last form that has this button. The page that it leads to is not timed."""
        pressed = self._find("form button, form input[type=submit]", button)
        form = self.browser.select_form(pressed.find_parent("form"))
        for name, value in fields.items():
            form.set(name, value)
        form.choose_submit(pressed)
        reply = self.browser.submit_selected(timeout=600)
        posted = [*reply.history, reply][0]
        # A refusal can redirect too.
        errors = [each.get_text() for each in self.browser.page.select(TROUBLE)]
        assert (reply.ok, len(errors)) == (True, trouble), (button, reply, reply.url, errors)
        route, label = route_of(f"POST {urlsplit(posted.url).path}"), button.replace("|", " or ")
        self.people.times[f"{route} ({label})"].append(posted.elapsed.total_seconds())
        self.people.posts.append(Post(posted.url, posted.request.body))
        return self

    def confirm(self, button: str) -> "Person":
        return self.press(button, confirmation=self.text(".phrase"))

    def _find(self, selector: str, words: str) -> Tag:
        names = {
            " ".join((each.get_text() or each.get("value", "")).split()): each
            for each in self.browser.page.select(selector)
        }
        found = [each for name, each in names.items() if re.fullmatch(words, name)]
        assert found, (words, self.browser.url, list(names))
        return found[-1]


def new_name() -> str:
    return f"new{uuid.uuid4().hex[:8]}"
