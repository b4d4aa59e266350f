"""Signing in and enrolling, as a browser does."""

import re

from django.test import Client

from sibyl.access.users import password_path
from sibyl.core.models import AuditEvent

PASSWORD = "a long enough one"
NEW_PASSWORD = {"new_password1": PASSWORD, "new_password2": PASSWORD}


def follow_password_link(user):
    client = Client()
    client.landing = client.post(client.get(password_path(user)).url, NEW_PASSWORD, follow=True)
    return client


def try_password(password, name="carol", **meta):
    return Client(**meta).post("/sign-in/", {"username": name, "password": password})


def after_password():
    return try_password(PASSWORD).client


def give(client, code):
    return client.post("/sign-in/code/", {"code": code})


def is_in(client):
    return client.get("/orders/").status_code == 200


def offered_key(client):
    return re.search(r'id="key">([^<]+)', client.get("/security/enrol/").text)[1]


def codes_on(response):
    return re.findall(r"<li><code>([^<]+)", response.text)


def recorded(kind):
    return list(AuditEvent.objects.filter(kind=kind).values_list("actor", flat=True))
