"""A script that copies TCP packets from every network namespace to its output. It writes no file.

It also runs on other machines, so it needs only the standard library of Python 3.7. The kernel fills a ring
for each namespace, which costs no system call for a packet. While a run is traced, the packets wait in
memory, so that reducing them takes no CPU from the service. When that is full, the rings overflow.

Each line of its input is an order: `hold` and `release` both send all that it has, and then a REPORT.
The end of its input ends it.
"""

import collections
import contextlib
import ctypes
import json
import mmap
import os
import select
import socket
import struct
import sys
import time

RECORD = struct.Struct("<BIqI")
"""What it is, the ring's number, the wall clock less the monotonic one, and the length of what follows."""
BLOCK, REPORT = 1, 2
GREETING = b"bperf sniffer\n"
BLOCK_HEADER = struct.Struct("=8xIIII")  # tpacket_block_desc: status, packets, offset of the first, length

BLOCK_BYTES, RETIRE_MS = 128 << 10, 100
MOST_NAMESPACES = 256
SNAP_BYTES = 66_000
TRICKLE_BYTES_PER_S = 1 << 20
"""What is sent on during a run once half of the memory is used. Reducing it takes about a tenth of a CPU."""
SSH_PORT = 22

SOL_PACKET, RX_RING, STATISTICS, VERSION, TPACKET_V3 = 263, 5, 6, 10, 2
SO_ATTACH_FILTER, ETH_P_ALL, CLONE_NEWNET, PR_SET_NAME = 26, 3, 0x40000000, 15
LIBC = ctypes.CDLL(None, use_errno=True)


def packet_filter() -> bytes:
    """Classic BPF: TCP with data or a SYN, FIN or RST, but not SSH's, and not loopback's second copy."""
    word, half, byte, half_at_x, byte_at_x, x_from_ip, x_is = 0x20, 0x28, 0x30, 0x48, 0x50, 0xB1, 0x01
    equals, has_bits, above_x, go = 0x15, 0x45, 0x2D, 0x05
    mask, shift, add_x, a_to_x, length, give = 0x54, 0x74, 0x0C, 0x07, 0x80, 0x06
    protocol, packet_type, hardware = 0xFFFFF000, 0xFFFFF004, 0xFFFFF01C
    # Each step: its label, operation and operand, and the labels to go to if it holds and if it does not.
    steps = [
        ("", word, hardware, "", ""),
        ("", equals, 772, "", "ip"),
        ("", word, packet_type, "", ""),
        ("", equals, socket.PACKET_OUTGOING, "drop", ""),
        ("ip", word, protocol, "", ""),
        ("", equals, 0x0800, "", "v6"),
        ("", byte, 9, "", ""),
        ("", equals, socket.IPPROTO_TCP, "", "drop"),
        ("", half, 6, "", ""),
        ("", has_bits, 0x1FFF, "drop", ""),
        ("", x_from_ip, 0, "", ""),
        ("", go, 4, "", ""),
        ("v6", equals, 0x86DD, "", "drop"),
        ("", byte, 6, "", ""),
        ("", equals, socket.IPPROTO_TCP, "", "drop"),
        ("", x_is, 40, "", ""),
        ("", half_at_x, 0, "", ""),
        ("", equals, SSH_PORT, "drop", ""),
        ("", half_at_x, 2, "", ""),
        ("", equals, SSH_PORT, "drop", ""),
        ("", byte_at_x, 13, "", ""),
        ("", has_bits, 0x07, "keep", ""),
        ("", byte_at_x, 12, "", ""),
        ("", mask, 0xF0, "", ""),
        ("", shift, 2, "", ""),
        ("", add_x, 0, "", ""),
        ("", a_to_x, 0, "", ""),
        ("", length, 0, "", ""),
        ("", above_x, 0, "keep", "drop"),
        ("keep", give, SNAP_BYTES, "", ""),
        ("drop", give, 0, "", ""),
    ]
    places = {step[0]: at for at, step in enumerate(steps)}
    return b"".join(
        struct.pack("=HBBI", code, *(places[label] - at - 1 if label else 0 for label in labels), operand)
        for at, (_, code, operand, *labels) in enumerate(steps)
    )


def clock_offset() -> int:
    """Packets are stamped by the wall clock. Of several readings, the quickest is the most exact."""
    readings = []
    for _ in range(5):
        before, wall, after = time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
        readings.append((after - before, wall - (before + after) // 2))
    return min(readings)[1]


class Ring:
    """Of the namespace that the caller is in."""

    def __init__(self, number: int, blocks: int) -> None:
        self.number, self.blocks, self.next = number, blocks, 0
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ETH_P_ALL))
        program = packet_filter()
        code = ctypes.create_string_buffer(program)
        self.socket.setsockopt(
            socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(program) // 8, ctypes.addressof(code))
        )
        self.socket.setsockopt(SOL_PACKET, VERSION, TPACKET_V3)
        shape = struct.pack("7I", BLOCK_BYTES, blocks, BLOCK_BYTES, blocks, RETIRE_MS, 0, 0)
        self.socket.setsockopt(SOL_PACKET, RX_RING, shape)
        self.memory = mmap.mmap(self.socket.fileno(), BLOCK_BYTES * blocks)

    def fileno(self) -> int:
        return self.socket.fileno()

    def take(self) -> "list[bytes]":
        records, offset = [], clock_offset()
        for _ in range(self.blocks):
            start = self.next * BLOCK_BYTES
            status, _, _, length = BLOCK_HEADER.unpack_from(self.memory, start)
            if not status & 1:
                break
            records.append(
                RECORD.pack(BLOCK, self.number, offset, length) + self.memory[start : start + length]
            )
            self.memory[start + 8 : start + 12] = bytes(4)
            self.next = (self.next + 1) % self.blocks
        return records

    def skipped(self) -> int:
        """Since it was last asked."""
        return struct.unpack("3I", self.socket.getsockopt(SOL_PACKET, STATISTICS, 12))[1]


class Sniffer:
    def __init__(self, budget: int) -> None:
        self.budget, self.held = budget, 0
        self.backlog: collections.deque[bytes] = collections.deque()
        self.home = os.open("/proc/self/ns/net", os.O_RDONLY)
        self.rings = {os.fstat(self.home).st_ino: Ring(0, 64)}
        self.made, self.closed = 1, 0

    def find_namespaces(self) -> None:
        found = {os.fstat(self.home).st_ino: ""}
        for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
            with contextlib.suppress(OSError):
                found.setdefault(os.stat(f"/proc/{pid}/ns/net").st_ino, f"/proc/{pid}/ns/net")  # noqa: PTH116
        # A ring keeps its namespace alive, so it must go when the container does.
        self.rings = {key: ring for key, ring in self.rings.items() if key in found}
        for key in found.keys() - self.rings.keys():
            if len(self.rings) < MOST_NAMESPACES:
                with contextlib.suppress(OSError):
                    self.rings[key] = self.ring_in(found[key])
        self.closed = len(found) - len(self.rings)

    def ring_in(self, namespace: str) -> Ring:
        with open(namespace, "rb") as handle:  # noqa: PTH123
            if LIBC.setns(handle.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "setns")
        try:
            self.made += 1
            return Ring(self.made, 32 if len(self.rings) < 8 else 4)
        finally:
            LIBC.setns(self.home, CLONE_NEWNET)

    def collect(self) -> None:
        for ring in self.rings.values():
            records = ring.take()
            self.backlog += records
            self.held += sum(map(len, records))

    def send(self, most: float) -> None:
        goal = self.held - most
        while self.backlog and self.held > goal:
            self.held -= len(self.backlog[0])
            sys.stdout.buffer.write(self.backlog.popleft())
        sys.stdout.buffer.flush()

    def report(self) -> None:
        time.sleep(2.5 * RETIRE_MS / 1000)  # The kernel hands over a block that is not full after two ticks.
        self.collect()
        skipped = sum(ring.skipped() for ring in self.rings.values())
        self.send(self.held)
        self.find_namespaces()
        body = json.dumps({"skipped_packets": skipped, "closed_namespaces": self.closed}).encode()
        sys.stdout.buffer.write(RECORD.pack(REPORT, 0, clock_offset(), len(body)) + body)
        sys.stdout.buffer.flush()

    def serve(self) -> None:
        is_holding = is_full = False
        last_sent = last_search = time.monotonic()
        while True:
            # It takes up again only when there is room for a good stretch, so that answers are caught too.
            is_full = self.held > self.budget * (0.9 if is_full else 1)
            is_trickling = is_holding and self.held > self.budget / 2
            waiting = select.poll()
            for source in [0, *(ring.fileno() for ring in self.rings.values() if not is_full)]:
                waiting.register(source, select.POLLIN)
            timeout_ms = RETIRE_MS if is_trickling else None if is_holding else 1000
            if any(number == 0 for number, _ in waiting.poll(timeout_ms)):
                order = os.read(0, 64)
                if not order:
                    return
                self.report()
                is_holding = order.startswith(b"hold")
                continue
            if not is_full:
                self.collect()
            now = time.monotonic()
            if not is_holding:
                self.send(self.held)
                if now - last_search > 1:
                    self.find_namespaces()
                    last_search = now
            elif is_trickling and now - last_sent > RETIRE_MS / 1000:
                self.send(TRICKLE_BYTES_PER_S * RETIRE_MS / 1000)
                last_sent = now


def main() -> None:
    LIBC.prctl(PR_SET_NAME, b"bperf", 0, 0, 0)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    try:
        sniffer = Sniffer(min(int(sys.argv[1]), memory // 16))
    except OSError as error:
        sys.exit(f"cannot capture packets: {error.strerror}")
    with contextlib.suppress(BrokenPipeError):
        sys.stdout.buffer.write(GREETING)
        sniffer.report()
        sniffer.serve()


if __name__ == "__main__":
    main()
