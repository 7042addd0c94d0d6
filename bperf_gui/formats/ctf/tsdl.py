"""Parses CTF 1.8's metadata: the blocks that describe the trace, its clocks, streams and events."""

import contextlib
import uuid
from collections import defaultdict
from dataclasses import replace
from typing import Any

from bperf_gui.formats.ctf.errors import BadMetadata
from bperf_gui.formats.ctf.model import (
    EMPTY,
    NS_PER_SECOND,
    Clock,
    EventClass,
    FieldRole,
    Integer,
    StreamClass,
    Struct,
    TraceClass,
    Variant,
    check_stream_classes,
    integers_with,
)
from bperf_gui.formats.ctf.tsdl_tokens import Tokens, without_comments
from bperf_gui.formats.ctf.tsdl_types import TypeParser, attribute, is_big_endian

Block = dict[str, Any]

_BLOCKS = frozenset(("trace", "env", "clock", "stream", "event", "callsite"))
_PACKET_HEADER_ROLES = {
    "magic": FieldRole.MAGIC,
    "stream_id": FieldRole.STREAM_CLASS,
    "stream_instance_id": FieldRole.STREAM,
}
_PACKET_CONTEXT_ROLES = {
    "timestamp_begin": FieldRole.TIME,
    "timestamp_end": FieldRole.END_TIME,
    "content_size": FieldRole.CONTENT_SIZE,
    "packet_size": FieldRole.PACKET_SIZE,
    "events_discarded": FieldRole.DISCARDED,
    "packet_seq_num": FieldRole.SEQUENCE,
}
_EVENT_HEADER_ROLES = {"id": FieldRole.EVENT_CLASS, "timestamp": FieldRole.TIME}


def parse_tsdl(text: str) -> TraceClass:
    blocks = _blocks(Tokens(without_comments(text)))
    if len(blocks["trace"]) != 1:
        raise BadMetadata("it does not have exactly one trace block")
    check_stream_classes(len(blocks["stream"]))
    trace = blocks["trace"][0]
    clocks = {block.get("name"): _clock(block) for block in blocks["clock"]}
    streams = {attribute(block, "id", int, 0): _stream(block, clocks) for block in blocks["stream"] or [{}]}
    usual_stream = next(iter(streams))
    for block in blocks["event"]:
        name = attribute(block, "name", str)
        stream = streams.get(attribute(block, "stream_id", int, usual_stream))
        if stream is None:
            raise BadMetadata(f"the stream of event {name[:80]!r} is not declared")
        scopes = attribute(block, "context", Struct, EMPTY), attribute(block, "fields", Struct, EMPTY)
        stream.add(attribute(block, "id", int, 0), EventClass(name, *scopes))
    identity = None
    with contextlib.suppress(ValueError):
        identity = uuid.UUID(str(trace.get("uuid"))).bytes
    environment = {name: value for block in blocks["env"] for name, value in block.items()}
    header = _with_roles(attribute(trace, "packet.header", Struct, EMPTY), _PACKET_HEADER_ROLES)
    return TraceClass("ctf1", identity, environment, header, streams)


def _native_is_big(tokens: list[str]) -> bool:
    """Types that use the trace's byte order may come before the block that gives it."""
    with contextlib.suppress(ValueError, IndexError):
        return is_big_endian(tokens[tokens.index("byte_order", tokens.index("trace")) + 2], False)
    return False


def _blocks(tokens: Tokens) -> dict[str, list[Block]]:
    types = TypeParser(tokens, _native_is_big(tokens.all))
    blocks = defaultdict(list)
    while tokens.next:
        if tokens.next in _BLOCKS:
            blocks[tokens.take()].append(_block(tokens, types))
        elif not types.alias():
            types.type()
            while tokens.next != ";":
                types.type()
            tokens.take()
    return blocks


def _block(tokens: Tokens, types: TypeParser) -> Block:
    block: Block = {}
    tokens.expect("{")
    types.enter()
    while not tokens.accept("}"):
        if tokens.next in ("typealias", "typedef"):
            types.alias()
            continue
        if tokens.next in ("struct", "variant", "enum"):
            types.type()
        else:
            name = tokens.dotted_name()
            if tokens.accept("="):
                block[name] = tokens.constant()
            else:
                tokens.expect(":=")
                block[name] = types.type()
        tokens.expect(";")
    types.leave()
    tokens.expect(";")
    return block


def _clock(block: Block) -> Clock:
    return Clock.checked(
        attribute(block, "freq", int, NS_PER_SECOND),
        attribute(block, "offset_s", int, 0),
        attribute(block, "offset", int, 0),
        attribute(block, "uuid", str, "") or None,
    )


def _stream(block: Block, clocks: dict[Any, Clock]) -> StreamClass:
    context = _with_roles(attribute(block, "packet.context", Struct, EMPTY), _PACKET_CONTEXT_ROLES)
    header = _with_roles(attribute(block, "event.header", Struct, EMPTY), _EVENT_HEADER_ROLES)
    times = integers_with(FieldRole.TIME, header) + integers_with(FieldRole.TIME, context)
    mapped = (clocks[time.clock] for time in times if time.clock in clocks)
    clock = next(mapped, None) or next(iter(clocks.values()), Clock())
    return StreamClass(context, header, attribute(block, "event.context", Struct, EMPTY), clock)


def _with_roles(field: Any, roles: dict[str, FieldRole], name: str = "") -> Any:
    """CTF 1.8 knows header fields by their names."""
    if isinstance(field, Struct):
        members = (part._replace(type=_with_roles(part.type, roles, part.name)) for part in field.members)
        return Struct(tuple(members), field.align)
    if isinstance(field, Variant):
        options = (part._replace(type=_with_roles(part.type, roles, part.name)) for part in field.options)
        return Variant(tuple(options), field.selector)
    if isinstance(field, Integer):
        role = FieldRole.TIME if field.clock and roles is _EVENT_HEADER_ROLES else roles.get(name)
        return replace(field, roles=frozenset((role,))) if role else field
    return field
