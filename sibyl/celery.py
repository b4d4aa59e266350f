"""The one periodic task. What is due lives in the database, so a lost tick loses nothing."""

from concurrent.futures import ThreadPoolExecutor

from celery import Celery

from orders import tracker
from sibyl.core import alerts

app = Celery("sibyl")
app.config_from_object("django.conf:settings", namespace="CELERY")

tracker_threads = ThreadPoolExecutor(tracker.THREADS, thread_name_prefix="tracker")


def track() -> None:
    alerts.tick(tracker_threads)
    tracker.tick(tracker_threads)


app.task(track, name="track")
