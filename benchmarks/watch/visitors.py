"""visitors.py PORT RATE: asks for / at random times, so many a second, until it is killed."""

import pathlib
import queue
import random
import socket
import sys
import threading
import time

CONNECTIONS = 64


def visit(port: int, turns: "queue.SimpleQueue[None]") -> None:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        while True:
            turns.get()
            connection.sendall(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
            while not connection.recv(4096).endswith(b"1000"):
                pass


def main(port: int, rate: int) -> None:
    pathlib.Path("/proc/self/comm").write_text("visitors")
    turns: queue.SimpleQueue[None] = queue.SimpleQueue()
    for _ in range(CONNECTIONS):
        threading.Thread(target=visit, args=(port, turns), daemon=True).start()
    while True:
        time.sleep(random.expovariate(rate))
        turns.put(None)


main(*map(int, sys.argv[1:]))
