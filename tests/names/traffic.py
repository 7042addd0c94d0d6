"""IP packets for the tests: those of real clients and servers, and built ones.

The recorded ones are of http.server, nginx, gRPC, PostgreSQL, MariaDB and Redis, one packet to a line. Each
value in them that must not be kept is the word SECRET. `old` has only connections that were open already.
"""

import lzma
import struct
from pathlib import Path

from bperf_gui.names.log import Log
from bperf_gui.names.packets import Reassembler


def recorded(which):
    text = lzma.decompress((Path(__file__).parent / f"{which}-connections.hex.xz").read_bytes()).decode()
    return [bytes.fromhex(line) for line in text.split()]


class Connection:
    def __init__(self, port=40000):
        self.ends = (bytes([10, 0, 0, 1]), port), (bytes([10, 0, 0, 2]), 80)
        self.sequences = [2**32 - 5, 7]

    def _packet(self, side, data):
        (source, sport), (destination, dport) = self.ends[side], self.ends[1 - side]
        ip = struct.pack(">BxH5xB2x", 0x45, 40 + len(data), 6) + source + destination
        tcp = struct.pack(">HHI4xBB6x", sport, dport, self.sequences[side] % 2**32, 0x50, 0x18)
        self.sequences[side] += len(data)
        return ip + tcp + data

    def asks(self, data):
        return self._packet(0, data)

    def answers(self, data):
        return self._packet(1, data)


def reduced(packets, namespaces=(0,)):
    log = Log()
    reassembler = Reassembler(log)
    for namespace in namespaces:
        for time, packet in enumerate(packets, 1000):
            reassembler.read(namespace, time, packet, len(packet))
    return log.take(0)


def exchanges(content):
    statuses = [*(status.text for status in content.statuses), None]
    rows = zip(content.exchanges["name"], content.exchanges["status"], strict=True)
    return [(content.names[name].text, statuses[status]) for name, status in rows]
