"""The one periodic task. What is due lives in the database, so a lost tick loses nothing."""

from concurrent.futures import ThreadPoolExecutor

from celery import Celery

from orders import importer, tracker
from sibyl.core import alerts

app = Celery("sibyl")
app.config_from_object("django.conf:settings", namespace="CELERY")

tracker_threads = ThreadPoolExecutor(tracker.THREADS, thread_name_prefix="tracker")
# Threads of their own, so that imports and alerts never hold up tracking.
job_threads = ThreadPoolExecutor(4, thread_name_prefix="jobs")


def track() -> None:
    tracker.tick(tracker_threads)
    alerts.tick(job_threads)
    importer.tick(job_threads)


app.task(track, name="track")
