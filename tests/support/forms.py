"""A form on a page, filled in and sent as a browser would."""

from html.parser import HTMLParser
from urllib.parse import urljoin


class _Forms(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.forms, self.select = [], None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "form":
            self.forms.append((attrs.get("action", ""), {}))
        elif tag == "select":
            self.select = self.forms[-1][1].setdefault(name, [])
        elif tag == "option" and "selected" in attrs:
            self.select.append(attrs["value"])
        elif tag == "input" and name and kind != "submit":
            values = self.forms[-1][1].setdefault(name, [])
            if kind != "checkbox":
                values.append(attrs.get("value", ""))
            elif "checked" in attrs:
                values.append(attrs.get("value", "on"))


class OpenForm:
    """The last form on the page that has this input. It keeps the values that it was shown."""

    def __init__(self, page, having="opened_with", action=""):
        self.page, self.having = page, having
        forms = _Forms(page.text).forms
        action, self.values = [f for f in forms if having in f[1] and action in f[0]][-1]
        self.url = urljoin(page.wsgi_request.get_full_path(), action)

    def __getitem__(self, name):
        return ",".join(self.values[name])

    def send(self, **typed):
        """The page that follows. An empty list unticks a box."""
        assert typed.keys() <= self.values.keys()
        return self.page.client.post(self.url, self.values | typed, follow=True)
