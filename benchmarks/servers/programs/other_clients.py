"""As clients.c, for HTTPS and MariaDB: other_clients.py https|mariadb ADDRESS PORT LOAD COUNT LOG QUESTION

For MariaDB, QUESTION is ROW/MS: an update holds that row (`own`: one for each client) for MS milliseconds.
"""

import socket
import ssl
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROTOCOL_41_AND_SECURE_CONNECTION = 0x8200
COM_QUERY = b"\x03"


def packet(sequence: int, body: bytes) -> bytes:
    return struct.pack("<I", len(body) | sequence << 24) + body


def https(connection: socket.socket, path: str, _client: int) -> tuple[socket.socket, bytes]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations("/tmp/cert.pem")
    secure = context.wrap_socket(connection, server_hostname="guest")
    return secure, f"GET {path} HTTP/1.1\r\nHost: guest\r\n\r\n".encode()


def mariadb(connection: socket.socket, question: str, client: int) -> tuple[socket.socket, bytes]:
    connection.recv(4096)
    login = struct.pack("<IIB23x", PROTOCOL_41_AND_SECURE_CONNECTION, 1 << 24, 8) + b"root\0\0"
    connection.sendall(packet(1, login))
    connection.recv(4096)
    row, ms = question.replace("own", str(client)).split("/")
    update = f"update shop.counters set n = n + 1 + sleep({int(ms) / 1000}) where id = {row}"
    return connection, packet(0, COM_QUERY + update.encode())


def main(protocol: str, address: str, port: str, load: str, count: str, log: str, path: str) -> None:
    greet = {"https": https, "mariadb": mariadb}[protocol]
    connected = threading.Barrier(int(load), timeout=30)

    def client(number: int) -> str:
        connection, question = greet(socket.create_connection((address, int(port))), path, number)
        own_port, rows = connection.getsockname()[1], []
        connected.wait()
        with connection:
            for _ in range(int(count)):
                start = time.monotonic_ns()
                connection.sendall(question)
                answer = connection.recv(4096)
                rows.append(f"{start},{time.monotonic_ns()},{own_port},{path}\n")
                if not (answer.endswith(b"\r\n\r\nok\n") if protocol == "https" else answer[4] == 0):
                    raise RuntimeError(answer)
        return "".join(rows)

    with ThreadPoolExecutor(int(load)) as pool:
        Path(log).write_text("start_ns,end_ns,port,path\n" + "".join(pool.map(client, range(int(load)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
