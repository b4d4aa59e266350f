"""A worker in this process that runs the streams' jobs and no others, so nothing polls."""

from orders.models import Stream
from orders.streams import accounts, balances, quotes
from orders.tracking import wake_ups
from sibyl.core.jobs import Runner, stopping
from tests.support.desk import eventually


class StreamWorker:
    def __init__(self):
        self.runner = Runner()
        streams = [accounts.job_for(self.runner), quotes.JOB]
        self.jobs = [*streams, wake_ups.JOB, balances.JOB, quotes.BANDS_JOB]

    def tick(self):
        assert all(self.runner.tick(job) for job in self.jobs)

    def until(self, look):
        return eventually(lambda: self.tick() or look(), seconds=30)

    def until_state(self, state, key="orders:main"):
        return self.until(Stream.objects.filter(key=key, state=state).first)

    def stop(self):
        stopping.set()
        self.runner.stop()
        stopping.clear()
