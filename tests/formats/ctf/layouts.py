"""Field layouts for tests. Each spells itself in TSDL and in CTF 2, makes up a value, and encodes it.

They share no code with the reader. Names are unique in a layout, so a reference is just a name.
"""

import struct
from dataclasses import dataclass

_ORDERS = {False: "little-endian", True: "big-endian"}


class Bits:
    def __init__(self):
        self.data, self.position = bytearray(), 0

    def align(self, bits):
        self.position += -self.position % bits
        self.data.extend(bytes((self.position + 7) // 8 - len(self.data)))

    def put(self, value, size, big=False):
        self.data.extend(bytes((self.position + size + 7) // 8 - len(self.data)))
        for step in range(size):
            bit = value >> (size - 1 - step if big else step) & 1
            byte, within = divmod(self.position + step, 8)
            self.data[byte] |= bit << (7 - within if big else within)
        self.position += size

    def put_bytes(self, data):
        self.align(8)
        self.data += data
        self.position += 8 * len(data)


def _location(name, structs):
    """`structs` lists the member names of each enclosing struct, outermost first."""
    up = next(steps for steps, names in enumerate(reversed(structs)) if name in names)
    return {"path": [None] * up + [name]}


def _dimension(length):
    return f"[_{length}]" if isinstance(length, str) else f"[{length}]"


def _sized(kind, length, structs):
    if isinstance(length, str):
        return {"type": f"dynamic-length-{kind}", "length-field-location": _location(length, structs)}
    return {"type": f"static-length-{kind}", "length": length}


@dataclass
class Int:
    size: int = 32
    align: int = 8
    signed: bool = False
    big: bool = False
    among: tuple = ()
    """The values that it takes, if not all."""
    labels: tuple = ()
    role: str | None = None

    def tsdl(self, name):
        clock = "map = clock.monotonic.value;" if self.role and "timestamp" in self.role else ""
        order = "be" if self.big else "le"
        text = f"integer {{ size = {self.size}; align = {self.align}; signed = {int(self.signed)}; "
        text += f"byte_order = {order}; {clock} }}"
        if self.labels:
            labels = ", ".join(f'"_{label}" = {low} ... {high}' for label, low, high in self.labels)
            text = f"enum : {text} {{ {labels} }}"
        return f"{text} {name}"

    def json(self, structs):
        kind = f"fixed-length-{'signed' if self.signed else 'unsigned'}-integer"
        form = {"type": kind, "length": self.size, "alignment": self.align, "byte-order": _ORDERS[self.big]}
        return form | ({"roles": [self.role]} if self.role else {})

    def invent(self, chance, known):
        low = -(1 << self.size - 1) if self.signed else 0
        high = low + (1 << self.size) - 1
        # The least of 64 bits is how a slot says "missing".
        low += self.signed and self.size == 64
        return chance.choice(self.among or (low, high, chance.randint(low, high), chance.randint(low, high)))

    def write(self, bits, value, known):
        bits.align(self.align)
        bits.put(value, self.size, self.big)


@dataclass
class Leb128:
    signed: bool = False
    among: tuple = ()
    align = 8

    def json(self, structs):
        return {"type": f"variable-length-{'signed' if self.signed else 'unsigned'}-integer"}

    def invent(self, chance, known):
        return Int(chance.randint(1, 64), signed=self.signed, among=self.among).invent(chance, known)

    def write(self, bits, value, known):
        while not (-64 <= value < 64 if self.signed else value < 128):
            bits.put_bytes(bytes([value & 0x7F | 0x80]))
            value >>= 7
        bits.put_bytes(bytes([value & 0x7F]))


@dataclass
class Real:
    size: int = 64
    align: int = 8
    big: bool = False

    def tsdl(self, name):
        digits = "exp_dig = 8; mant_dig = 24;" if self.size == 32 else "exp_dig = 11; mant_dig = 53;"
        order = "be" if self.big else "le"
        return f"floating_point {{ {digits} align = {self.align}; byte_order = {order}; }} {name}"

    def json(self, structs):
        return Int(self.size, self.align, big=self.big).json(structs) | {
            "type": "fixed-length-floating-point-number"
        }

    def invent(self, chance, known):
        return chance.randint(-(10**6), 10**6) / 64

    def write(self, bits, value, known):
        bits.align(self.align)
        bits.put(int.from_bytes(struct.pack(">f" if self.size == 32 else ">d", value)), self.size, self.big)


@dataclass
class Chars:
    length: int | str | None = None
    align = 8

    def tsdl(self, name):
        if self.length is None:
            return f"string {name}"
        return f"integer {{ size = 8; align = 8; encoding = UTF8; }} {name}{_dimension(self.length)}"

    def json(self, structs):
        return (
            {"type": "null-terminated-string"}
            if self.length is None
            else _sized("string", self.length, structs)
        )

    def invent(self, chance, known):
        text = "".join(chance.choices('ab "é\n', k=chance.randint(0, 9))).encode()
        return text[: known.get(self.length, self.length)].decode(errors="ignore")

    def write(self, bits, value, known):
        data, length = value.encode(errors="surrogateescape"), known.get(self.length, self.length)
        bits.put_bytes(data + b"\0" if length is None else (data + b"\0").ljust(length, b"?")[:length])


@dataclass
class Repeated:
    element: object
    length: int | str

    @property
    def align(self):
        return self.element.align

    def tsdl(self, name):
        return self.element.tsdl(name + _dimension(self.length))

    def json(self, structs):
        return _sized("array", self.length, structs) | {"element-field-class": self.element.json(structs)}

    def invent(self, chance, known):
        return [self.element.invent(chance, known) for _ in range(known.get(self.length, self.length))]

    def write(self, bits, value, known):
        bits.align(self.align)
        for element in value:
            self.element.write(bits, element, known)


@dataclass
class Record:
    members: dict
    least_align: int = 1

    @property
    def align(self):
        return max([self.least_align, *(member.align for member in self.members.values())])

    def tsdl(self, name, mark="_"):
        members = "".join(f"\t{member.tsdl(mark + key)};\n" for key, member in self.members.items())
        return f"struct {{\n{members}}} align({self.least_align}) {name}"

    def json(self, structs):
        inside = [*structs, self.members]
        members = [{"name": key, "field-class": member.json(inside)} for key, member in self.members.items()]
        return {"type": "structure", "minimum-alignment": self.least_align, "member-classes": members}

    def invent(self, chance, known):
        for key, member in self.members.items():
            known[key] = member.invent(chance, known)
        return {key: known[key] for key in self.members}

    def write(self, bits, value, known):
        bits.align(self.align)
        for key, member in self.members.items():
            member.write(bits, value[key], known)
            known[key] = value[key]


@dataclass
class Choice:
    tag: str
    labels: tuple
    options: dict
    align = 1

    def tsdl(self, name):
        options = "".join(f"{option.tsdl('_' + key)}; " for key, option in self.options.items())
        return f"variant <_{self.tag}> {{ {options} }} {name}"

    def json(self, structs):
        options = [
            {
                "name": key,
                "field-class": option.json(structs),
                "selector-field-ranges": [[low, high] for label, low, high in self.labels if label == key],
            }
            for key, option in self.options.items()
        ]
        return {
            "type": "variant",
            "selector-field-location": _location(self.tag, structs),
            "options": options,
        }

    def invent(self, chance, known):
        key = next(label for label, low, high in self.labels if low <= known[self.tag] <= high)
        return {key: self.options[key].invent(chance, known)}

    def write(self, bits, value, known):
        ((key, inner),) = value.items()
        self.options[key].write(bits, inner, known)


@dataclass
class Maybe:
    flag: str
    inner: object
    align = 1

    def json(self, structs):
        selection = {
            "selector-field-location": _location(self.flag, structs),
            "selector-field-ranges": [[1, 1]],
        }
        return {"type": "optional", "field-class": self.inner.json(structs)} | selection

    def invent(self, chance, known):
        return self.inner.invent(chance, known) if known[self.flag] else None

    def write(self, bits, value, known):
        if known[self.flag]:
            self.inner.write(bits, value, known)
