"""threaded.py [MEMCACHED_CONNECTIONS]: a thread for each client. A path lists steps: /lock/60/sleep/40."""

import queue
import socket
import socketserver
import sys
import threading
import time
from typing import BinaryIO

LOCK = threading.Lock()
MEMCACHED: queue.Queue[socket.socket] = queue.Queue()


class Handler(socketserver.StreamRequestHandler):
    redis: BinaryIO | None = None

    def handle(self) -> None:
        while question := self.request.recv(4096):
            steps = question.decode().split()[1].split("/")[1:]
            for step, ms in zip(steps[::2], steps[1::2], strict=True):
                self.take(step, int(ms) / 1000)
            self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n")

    def take(self, step: str, seconds: float) -> None:
        if step == "lock":
            with LOCK:
                time.sleep(seconds)
        elif step == "redis":
            self.redis = self.redis or socket.create_connection(("127.0.0.1", 6379)).makefile("rwb", 0)
            self.redis.write(f"DEBUG SLEEP {seconds}\r\n".encode())
            self.redis.read(4096)
        elif step == "memcached":
            connection = MEMCACHED.get()
            connection.sendall(b"get page\r\n")
            connection.recv(4096)
            time.sleep(seconds)
            MEMCACHED.put(connection)
        else:
            time.sleep(seconds)


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 64


if __name__ == "__main__":
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 0):
        MEMCACHED.put(socket.create_connection(("127.0.0.1", 11211)))
    Server(("127.0.0.1", 8000), Handler).serve_forever()
