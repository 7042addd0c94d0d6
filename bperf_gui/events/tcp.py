"""TCP as the tracers show it: the kernel's tracepoints, and the headers that LTTng adds to packets."""

from collections.abc import Sequence

from bperf_gui.events.meaning import Meaning
from bperf_gui.formats.reader import WeightedSum
from bperf_gui.tables.kinds import Kind

# PACKET_OUT and PACKET_IN. An endpoint is the low 32 bits of its address, and below them its port.
SOURCE, DESTINATION, HEADER = 2, 3, 4
PORT_BITS = 16
FLAGS_SHIFT, SEQUENCE_SHIFT = 20, 32
"""HEADER holds the payload's length, and above it the flags and the sequence number."""
FIN, SYN, ACK = 0x01, 0x02, 0x10

# TCP_PROBE. LOCAL and PEER are texts, with their ports. Perfetto drops the addresses, and has only ports.
LOCAL, PEER, DATA_LENGTH, NEXT_TO_SEND = range(4)
# TCP_READ and SOCKET_STATE have LOCAL_PORT and PEER_PORT too. Addresses are texts.
LOCAL_ADDRESS, PEER_ADDRESS = 0, 4

TRACEPOINTS = {
    "tcp_probe": Meaning(Kind.TCP_PROBE, ("src|sport", "dest|dport", "data_len", "snd_nxt")),
    "tcp_rcv_space_adjust": Meaning(Kind.TCP_READ, ("saddr_v6", "", "sport", "dport", "daddr_v6")),
    "inet_sock_set_state": Meaning(Kind.SOCKET_STATE, ("skaddr", "newstate", "sport", "dport", "daddr_v6")),
}

_V4, _V6 = "network_header.ipv4.", "network_header.ipv6."
_TCP = "transport_header.tcp."


def _endpoint(address: str, port: str) -> WeightedSum:
    return WeightedSum(
        (
            *((f"{_V4}{address}[{byte}]", 1 << PORT_BITS + 8 * (3 - byte)) for byte in range(4)),
            *((f"{_V6}{address}[{6 + word}]", 1 << PORT_BITS + 16 * (1 - word)) for word in range(2)),
            *((version + _TCP + port, 1) for version in (_V4, _V6)),
        )
    )


_TCP_HEADER = ("data_offset", -4), ("flags", 1 << FLAGS_SHIFT), ("seq", 1 << SEQUENCE_SHIFT)
_HEADER_SLOTS = (
    _endpoint("saddr", "source_port"),
    _endpoint("daddr", "dest_port"),
    WeightedSum(
        (
            (f"{_V4}tot_len", 1),
            (f"{_V4}ihl", -4),
            (f"{_V6}payload_len", 1),
            *((version + _TCP + name, weight) for version in (_V4, _V6) for name, weight in _TCP_HEADER),
        )
    ),
)


def with_headers(packet: Meaning, fields: Sequence[str]) -> Meaning:
    """LTTng has had them since 2.9. A packet that is not TCP's has no port."""
    return packet._replace(slots=packet.slots + _HEADER_SLOTS) if f"{_V4}{_TCP}seq" in fields else packet
