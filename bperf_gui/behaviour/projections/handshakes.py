"""Tells which part of a short connection only sets it up: TCP's handshake, a fork, TLS or a login.

The bytes are not in the trace, and a connection that serves one request has no later exchanges to compare
with. So only what the order, the sizes and the port prove is counted, and the result is a lower bound.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bperf_gui.behaviour.requests.exchanges import message_times
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import CHEAP_CONNECT_NS
from bperf_gui.tables.schema import MISSING
from bperf_gui.tables.state import FdKind

# SQL Server, Oracle, MySQL, PostgreSQL, AMQP, pgbouncer, Cassandra and MongoDB.
LOGIN_PORTS = 1433, 1521, 3306, 5432, 5672, 6432, 9042, 27017
_TLS_PORTS = 443, 636, 5671, 8443
# PostgreSQL's SSLRequest has 8 bytes, and its answer is one letter.
_ASKS_FOR_TLS = 8, 1
# A ClientHello with a post-quantum key share stays below this; the shortest certificate chain is above that.
_HELLO_BYTES, _LEAST_CERTIFICATE_BYTES = range(150, 2500), 600
# TLS's close_notify, under ChaCha20 in TLS 1.2, under TLS 1.3, and under AES-GCM in TLS 1.2.
_CLOSE_NOTIFY_BYTES = 23, 24, 31
# The message that ends the client's handshake is smaller than this, and a request for a page is seldom.
_MOST_FINISHED_BYTES = 130


class SetUpStep(StrEnum):
    CONNECT = "a TCP handshake"
    FORK = "a fork"
    TLS = "a TLS handshake"
    LOGIN = "a login"


class SetUp(NamedTuple):
    step: SetUpStep
    start: int
    end: int
    thread: int


class _Exchange(NamedTuple):
    asked: int
    answered: int
    """In bytes. Nothing is asked where the server speaks first."""
    first_bytes: int
    start: int
    end: int
    thread: int


def find_set_up(trace: Trace, descriptor: int, messages: np.ndarray) -> list[SetUp]:
    """`messages` are the connection's, of which there is at least one."""
    socket = trace.descriptors[descriptor]
    opened, opener, is_server = (
        int(socket["opened"]),
        int(socket["opener"]),
        socket["kind"] == FdKind.ACCEPTED,
    )
    messages = messages[np.argsort(message_times(messages), kind="stable")]
    first, steps = messages[0], list[SetUp]()
    if not is_server and first["start"] - opened >= CHEAP_CONNECT_NS:
        steps.append(SetUp(SetUpStep.CONNECT, opened, int(first["start"]), opener))
    reader = trace.threads[first["thread"]]
    if is_server and reader["born"] > opened and reader["process"] != socket["process"]:
        steps.append(SetUp(SetUpStep.FORK, opened, int(message_times(first)), int(first["thread"])))
    exchanges = _exchanges(messages, is_server)
    port = int(socket["local_port" if is_server else "peer_port"])
    closes_tls = any(size in _CLOSE_NOTIFY_BYTES for size in messages["size"][-2:].tolist())
    greetings = _greetings(exchanges, port, closes_tls)
    for step, exchange in zip(greetings, exchanges, strict=False):
        # A question may arrive while the fork is still under way, and no time may count twice.
        start = max(exchange.start, steps[-1].end) if steps else exchange.start
        steps.append(SetUp(step, start, max(exchange.end, start), exchange.thread))
    return steps


def _exchanges(messages: np.ndarray, is_server: bool) -> list[_Exchange]:
    """Those that are answered."""
    found: list[_Exchange] = []
    for start, end, wire, size, thread, sent in messages[
        ["start", "end", "wire", "size", "thread", "sent"]
    ].tolist():
        is_question = sent != is_server
        if not found or (is_question and found[-1].answered):
            arrived = end if wire == MISSING else wire
            found.append(_Exchange(0, 0, size, arrived if is_server and not sent else start, end, thread))
        last = found[-1]
        if is_question:
            found[-1] = last._replace(asked=last.asked + size)
        else:
            found[-1] = last._replace(answered=last.answered + max(size, 1), end=end)
    return [exchange for exchange in found if exchange.answered]


def _greetings(exchanges: list[_Exchange], port: int, closes_tls: bool) -> list[SetUpStep]:
    """What the first exchanges are. The last one is the reason for the connection, and never a greeting."""
    if len(exchanges) < 2:
        return []
    first, second = exchanges[:2]
    if not first.asked or (first.asked, first.answered) == _ASKS_FOR_TLS:
        steps = [SetUpStep.LOGIN, SetUpStep.TLS if _is_hello(second) else SetUpStep.LOGIN]
        # After a banner, only a database is known to want a login.
        return steps[: min(len(exchanges) - 1, 2 if first.asked or port in LOGIN_PORTS else 1)]
    if port in _TLS_PORTS or (
        _is_hello(first) and (closes_tls or second.first_bytes <= _MOST_FINISHED_BYTES)
    ):
        return [SetUpStep.TLS]
    return [SetUpStep.LOGIN] if port in LOGIN_PORTS else []


def _is_hello(exchange: _Exchange) -> bool:
    return exchange.asked in _HELLO_BYTES and exchange.answered >= _LEAST_CERTIFICATE_BYTES
