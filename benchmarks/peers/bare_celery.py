"""The least that a queued job can cost: a Celery task that writes one row."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import psycopg
from celery import Celery

app = Celery("bare")
app.conf.update(task_default_queue="bare", task_ignore_result=True)


@cache
def connected(url):
    return psycopg.connect(url, autocommit=True)


@app.task(name="write_row")
def write_row(url):
    connected(url).execute("WITH row AS (INSERT INTO done VALUES (1)) SELECT pg_notify('done', '')")


@contextmanager
def round_trip(database_url, broker_url):
    """Give a function that sends the task and returns once its row is committed."""
    app.conf.broker_url = broker_url
    command = [sys.executable, "-m", "celery", "-q", "-A", __name__, "worker", "--pool", "solo"]
    quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat", "--loglevel", "error"]
    environment = os.environ | {"CELERY_BROKER_URL": broker_url, "PYTHONWARNINGS": "ignore"}
    with (
        psycopg.connect(database_url, autocommit=True) as listener,
        subprocess.Popen([*command, *quiet], env=environment) as worker,
    ):
        listener.execute("CREATE TABLE done (n integer); LISTEN done")

        def send_and_wait():
            write_row.delay(database_url)
            [_] = listener.notifies(timeout=60, stop_after=1)

        try:
            yield send_and_wait
        finally:
            worker.kill()
