import random
import struct

import pytest

from bperf_gui.names import log, packets
from bperf_gui.names.file import UNSEEN_PATH, UNSEEN_STATEMENT
from tests.names.traffic import Connection, exchanges, recorded, reduced

SCAN = "select relname from pg_class where upper(relname::text) = upper(?) and oid in (…)"
HTTP = [("GET /orders/{id}", "503"), ("POST /users/{id}/cart", "200")]
PSYCOPG = [("BEGIN", "OK"), (SCAN, "OK"), ("select ?/?", "22012"), ("ROLLBACK", "OK")]
REDIS = [("SET", "OK"), ("RPUSH", "OK"), ("LRANGE", "OK"), ("INCRBY", "ERR")]
GET, FINE = b"GET /a/1 HTTP/1.1\r\nHost: x\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def test_connections_that_are_open_already_are_picked_up():
    content = reduced(recorded("old"))
    assert exchanges(content) == [
        *HTTP,
        *PSYCOPG,
        (UNSEEN_STATEMENT, "OK"),
        *REDIS,
        *[(UNSEEN_PATH, None)] * 2,
        ("select ?, ? from mysql.db where Db = ?", "OK"),
        ("select * from mysql.missing", "1146"),
    ]
    assert content.counters == {"began_earlier": 3}


def test_new_connections_give_prepared_statements_and_http2():
    content = reduced(recorded("new"))
    assert [row for row in exchanges(content) if not row[0].startswith("(")] == [
        *HTTP,
        *PSYCOPG,
        ("select ?::text, ?", "OK"),
        *REDIS,
        ("gRPC /shop.Prices/Get", "OK"),
        ("gRPC /shop.Prices/Put", "UNAVAILABLE"),
        ("select Db from db where Host = ?", "OK"),
        ("set …", "1054"),
        *[("select relname from pg_class where oid = ?", "OK")] * 2,
        *[("GET /product/{id}", "200")] * 3,
    ]
    assert {status.text for status in content.statuses if status.failed} == {
        *("503", "22012", "ERR", "UNAVAILABLE", "1054")
    }
    assert (content.counters, content.encrypted_ports) == ({}, [8443])


def test_a_packet_that_shows_again_or_in_another_namespace_counts_once():
    line = Connection()
    question, answer = line.asks(GET), line.answers(FINE)
    content = reduced([question, question, answer, answer], namespaces=(0, 1))
    assert exchanges(content) == [("GET /a/{id}", "200")]
    assert (content.origin_ns, *content.exchanges["asked"], *content.exchanges["answered"]) == (1000, 0, 2)


def test_pipelined_and_split_messages_keep_their_order():
    line, missing = Connection(), b"HTTP/1.1 404 No\r\nContent-Length: 0\r\n\r\n"
    post = b"POST /b HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(GET) + GET
    asked, answered = GET + post + GET, FINE + b"HTTP/1.1 100 Continue\r\n\r\n" + missing + FINE
    sent = [line.asks(asked[at : at + 20]) for at in range(0, len(asked), 20)]
    sent += [line.answers(answered[at : at + 20]) for at in range(0, len(answered), 20)]
    assert exchanges(reduced(sent)) == [("GET /a/{id}", "200"), ("POST /b", "404"), ("GET /a/{id}", "200")]


def test_after_a_gap_no_answer_goes_to_an_earlier_question():
    line = Connection()
    sent = [line.asks(GET), line.answers(FINE), line.asks(b"GET /b HTTP/1.1\r\n\r\n")]
    line.answers(FINE), line.asks(GET)
    sent += [line.answers(FINE.replace(b"200", b"500")), line.asks(GET), line.answers(FINE)]
    content = reduced(sent)
    assert exchanges(content) == [("GET /a/{id}", "200"), ("GET /b", None), ("GET /a/{id}", "200")]
    assert content.counters == {"gaps": 2}


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (GET, b"GET /\0 FTP\r\n\r\n"),
        (b"Q\0\0\0\x0dselect 1\0", b"Q\xff\xff\xff\xffselect 1\0"),
        (b"\x09\0\0\0\x03select 1", b"\x02\0\0\0\x17\x01"),
        (b"*1\r\n$4\r\nPING\r\n", b"*2\r\n$x\r\n" + bytes(200)),
        (b"\0\0\x03\x01\x05\0\0\0\x01\x82\x86\x84", b"\0\0\x01\x01\x05\0\0\0\x03\x80"),
    ],
)
def test_a_malformed_message_costs_one_name_and_a_counter(good, bad):
    line, again = Connection(), good.replace(b"\x05\0\0\0\x01", b"\x05\0\0\0\x05")
    content = reduced([line.asks(good), line.asks(bad), line.asks(again)])
    assert (len(content.names), len(exchanges(content)), content.counters) == (1, 2, {"malformed": 1})


def test_an_answer_of_redis_that_looks_like_a_command_is_not_kept():
    assert reduced([Connection().answers(b"*2\r\n$5\r\nalice\r\n$3\r\nbob\r\n")]).names == []


def test_an_error_of_postgres_fails_all_up_to_the_sync():
    def messages(*each):
        return b"".join(kind + struct.pack(">I", len(body) + 4) + body for kind, body in each)

    line, run = Connection(), [(b"B", b"\0\0" + bytes(6)), (b"E", bytes(5))]
    asked = messages((b"P", b"\0delete from t\0\0\0"), *run * 3, (b"S", b""), *run, (b"S", b""))
    done, ready = (b"C", b"DELETE 1\0"), (b"Z", b"I")
    answered = messages((b"1", b""), done, (b"E", b"SERROR\0C40P01\0\0"), ready, done, ready)
    statuses = [status for _, status in exchanges(reduced([line.asks(asked), line.answers(answered)]))]
    assert statuses == ["OK", "40P01", "40P01", "OK"]


def test_past_its_limits_it_counts_and_keeps_no_more(monkeypatch):
    monkeypatch.setattr(log, "MOST_EXCHANGES", 10)
    monkeypatch.setattr(packets, "MOST_CONNECTIONS", 4)
    lines = [Connection(port) for port in range(1000, 1025)]
    content = reduced([line.asks(GET) for line in lines] + [lines[0].answers(FINE)])
    assert (exchanges(content), content.counters) == ([("GET /a/{id}", None)] * 10, {"over_limit": 15})


def test_damaged_traffic_raises_nothing_and_leaks_no_value():
    chance, whole, counted = random.Random(22), recorded("old") + recorded("new"), 0
    for _ in range(100):
        damaged = []
        for packet in map(bytearray, whole):
            if chance.random() < 0.1:
                at = chance.randrange(len(packet))
                noise = chance.choice([chance.randbytes(4), b"\xff" * 4, bytes(4), b"\r\n*9"])
                packet[at : at + 4] = noise
            if chance.random() > 0.03:
                damaged.append(
                    bytes(packet[: chance.randrange(len(packet))] if chance.random() < 0.03 else packet)
                )
        content = reduced(damaged)
        counted += content.counters.get("malformed", 0)
        # Damage to a statement's quotes makes another statement, in which the word is a column.
        kept = [name.text for name in content.names if name.protocol not in ("postgresql", "mysql")]
        # One body is itself a request, which it becomes once the length before it is damaged.
        assert "SECRET" not in str([set(kept) - {"GET /SECRET"}, content.statuses])
    assert counted > 50
