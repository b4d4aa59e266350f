"""Real servers, published or not. Every request goes to 127.0.0.1, whatever its Host says."""

import re

import pytest
import requests

HOST = "sibyl.test"
PUBLISHED = {"SIBYL_URL": f"https://{HOST}"}
PROXIED = {"Host": HOST, "X-Forwarded-Proto": "https"}


def first_page(install, origin, headers):
    """Where the owner lands after the password link. Keeps secure cookies, as a browser would."""
    cookies = {}

    def send(path, data=None):
        response = requests.request(
            "POST" if data else "GET",
            install.url + path,
            data=data,
            headers=headers | {"Origin": origin},
            cookies=cookies,
            allow_redirects=False,
            timeout=60,
        )
        cookies.update(response.cookies.get_dict())
        return response

    form = send(re.search(r"/welcome/\S+", install.output)[0]).headers["Location"]
    csrf = re.search(r'csrfmiddlewaretoken" value="(\w+)', send(form).text)[1]
    password = dict.fromkeys(["new_password1", "new_password2"], "a long test password")
    assert send(form, password | {"csrfmiddlewaretoken": csrf}).status_code == 302
    return send("/").headers.get("Location", "/")


@pytest.mark.parametrize(
    ("host", "lands_on"), [("127.0.0.1", "/"), ("0.0.0.0", "/security/enrol/?next=/")]
)
def test_listening_beyond_loopback_requires_the_second_factor(install, host, lands_on):
    install.start("--host", host)
    assert first_page(install, install.url, {}) == lands_on


def test_the_deployment_check_is_clean_behind_tls(install):
    assert "no issues" in install.ok("check", "--deploy", "--fail-level", "DEBUG", **PUBLISHED)


def test_a_published_server_insists_on_https_but_for_probes_and_loopback(install):
    install.env |= PUBLISHED
    install.start()

    def get(path, headers):
        return requests.get(install.url + path, headers=headers, allow_redirects=False, timeout=60)

    assert get("/sign-in/", {"Host": HOST}).headers["Location"] == f"https://{HOST}/sign-in/"
    assert get("/healthz", {"Host": HOST}).json() == get("/healthz", {}).json() == {"status": "ok"}
    proxied = get("/sign-in/", PROXIED).headers
    assert proxied["Strict-Transport-Security"].startswith("max-age=31536000")
    assert "Secure" in proxied["Set-Cookie"]
    local = get("/sign-in/", {})
    assert (local.status_code, local.headers.get("Strict-Transport-Security")) == (200, None)
    assert first_page(install, install.url, {}) == "/security/enrol/?next=/"
    assert install.desk().place()["status"] == "filled"


def test_the_password_link_works_through_a_proxy(install):
    install.env |= PUBLISHED
    install.start()
    assert first_page(install, PUBLISHED["SIBYL_URL"], PROXIED) == "/security/enrol/?next=/"


@pytest.mark.parametrize("value", ["0", "many"])
def test_a_bad_preview_limit_stops_the_start(install, value):
    done = install.run("check", SIBYL_PREVIEWS_PER_MINUTE=value)
    assert "SIBYL_PREVIEWS_PER_MINUTE must be a whole number" in done.stderr


@pytest.mark.parametrize("path", ["/accounts/de%00mo/markets", "/fills?connection_id=%00"])
def test_a_nul_in_an_address_never_reaches_the_database(alice, path):
    assert "NUL" in alice.request("GET", path).json()["detail"]
