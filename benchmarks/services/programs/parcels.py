"""Asks the partner where a parcel is, through the executor whose size the path gives."""

import http.client
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import flask

app = flask.Flask(__name__)
own = threading.local()


def connect() -> None:
    own.partner = http.client.HTTPConnection(os.environ["PARTNER"])


def ask_partner() -> bytes:
    partner: http.client.HTTPConnection = own.partner
    partner.request("GET", "/")
    return partner.getresponse().read()


executors = {size: ThreadPoolExecutor(size, initializer=connect) for size in (2, 16)}


@app.get("/<int:size>")
def track(size: int) -> bytes:
    return executors[size].submit(ask_partner).result()
