from concurrent.futures import ThreadPoolExecutor

from sibyl.core.jobs import POOL_SIZE, Runner


def start_job(job, threads):
    """One tick of a worker of its own. The runner only logs a failure, so this raises."""
    assert Runner(threads).tick(job)


def run_job(job):
    """Run one tick, and wait for its work."""
    with ThreadPoolExecutor(POOL_SIZE) as threads:
        start_job(job, threads)
