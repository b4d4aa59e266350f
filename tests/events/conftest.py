from contextlib import closing

import pytest

from tests.support.receiver import Receiver


class Follower:
    """A program that reads its events from when it was made."""

    def __init__(self, desk):
        self.desk, self.cursor = desk, desk.get("/events")["cursor"]

    def read(self, query=""):
        items = []
        while True:
            page = self.desk.get(f"/events?after={self.cursor}&{query}")
            items, self.cursor = items + page["items"], page["cursor"]
            if not page["more"]:
                return items

    def types(self):
        return [event["type"] for event in self.read()]


@pytest.fixture
def follow():
    return Follower


@pytest.fixture
def receiver(settings):
    settings.SIBYL_WEBHOOK_HOSTS = ["127.0.0.1"]
    with closing(Receiver()) as receiver:
        yield receiver
