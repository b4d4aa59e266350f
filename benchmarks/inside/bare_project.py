"""The least Django and Celery: one page on granian, with a worker and beat as threads.

With --libraries it also loads Django's admin and a ninja API, and still nothing of Sibyl's.
"""

import sys
import threading

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.template import engines
from django.urls import path
from granian.constants import Interfaces
from granian.server import MPServer

PAGE = "<!doctype html><title>{{ title }}</title><h1>{{ title }}</h1>"
WITH_LIBRARIES = "--libraries" in sys.argv
ADMIN = ["admin", "auth", "contenttypes", "sessions", "messages"]


def page(request: HttpRequest) -> HttpResponse:
    return HttpResponse(engines["django"].from_string(PAGE).render({"title": "Sign in"}))


urlpatterns = [path("", page)]


def tick() -> None:
    pass


def add_libraries() -> None:
    from django.contrib import admin
    from ninja import NinjaAPI

    urlpatterns.extend([path("admin/", admin.site.urls), path("api/", NinjaAPI().urls)])


def load() -> object:
    if not settings.configured:
        settings.configure(
            ROOT_URLCONF=__name__,
            SECRET_KEY="It signs nothing.",
            ALLOWED_HOSTS=["127.0.0.1"],
            TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
            INSTALLED_APPS=[f"django.contrib.{app}" for app in ADMIN if WITH_LIBRARIES],
        )
        django.setup()
        if WITH_LIBRARIES:
            add_libraries()
    return get_wsgi_application()


class Server(MPServer):
    def startup(self, spawn_target: object, target_loader: object) -> None:
        """As in Sibyl, Celery loads after the fork, beside the web process."""
        super().startup(spawn_target, target_loader)
        from celery import Celery
        from celery.beat import EmbeddedService

        app = Celery("bare", broker="memory://localhost/")
        app.task(tick, name="tick")
        app.conf.beat_schedule = {"tick": {"task": "tick", "schedule": 0.5}}
        beat = EmbeddedService(app, thread=True, scheduler_cls="celery.beat:Scheduler")
        alone = {"without_heartbeat": True, "without_mingle": True, "without_gossip": True}

        def work() -> None:
            app.WorkController(pool_cls="solo", use_eventloop=False, **alone).start()

        threading.Thread(target=work, daemon=True).start()
        beat.start()


if __name__ == "__main__":
    load()
    server = Server("bare", port=int(sys.argv[-1]), interface=Interfaces.WSGI, websockets=False)
    server.serve(target_loader=load, wrap_loader=False)
