"""A page that reads Redis, PostgreSQL and a disk, and notes its visit in a file under a lock."""

import fcntl
import mmap
import os
import threading

import flask
import psycopg2
import redis

app, own, cache = flask.Flask(__name__), threading.local(), redis.Redis(port=6390)
pictures = os.open("/dev/nullb0", os.O_RDONLY | os.O_DIRECT)


@app.get("/")
def product() -> str:
    if not hasattr(own, "database"):
        own.database = psycopg2.connect()
    cache.get("price")
    with own.database, own.database.cursor() as cursor:
        cursor.execute("select n from stock where id = 7")
        (count,) = cursor.fetchone()
    with open("visits", "a") as visits:  # noqa: PTH123
        fcntl.flock(visits, fcntl.LOCK_EX)
        visits.write(".")
    os.preadv(pictures, [mmap.mmap(-1, 4096)], 0)
    return str(count)
