"""Traces of random layout, with the events that were written into them."""

import itertools

from tests.formats.ctf.layouts import Chars, Choice, Int, Leb128, Maybe, Real, Record, Repeated
from tests.formats.ctf.writer import Event, Trace

_ALIGNMENTS = (1, 1, 2, 8, 8, 8, 16, 32, 64)


class _Inventor:
    def __init__(self, chance, version, big):
        self._chance, self._version, self._big = chance, version, big
        self._names = (f"f{number}" for number in itertools.count())

    def record(self, depth, lengths=()):
        members, lengths = {}, list(lengths)
        for _ in range(self._chance.randint(0, 5 - depth)):
            member = self._field(depth, members, lengths)
            members[next(self._names)] = member
        return Record(members, self._chance.choice(_ALIGNMENTS))

    def _order(self, size, align):
        """Two byte orders cannot share a byte."""
        return self._chance.random() < 0.5 if size % 8 == align % 8 == 0 else self._big

    def _earlier(self, members, field):
        members[name := next(self._names)] = field
        return name

    def _length(self, members, lengths):
        chance = self._chance
        if chance.random() < 0.4:
            return chance.choice((1, 2, 3, 9))
        if not lengths or chance.random() < 0.6:
            counter = Int(chance.randint(4, 33), 1, big=self._big, among=(0, 1, 2, 3, 9))
            variable = self._version == 2 and chance.random() < 0.3
            lengths.append(self._earlier(members, Leb128(among=counter.among) if variable else counter))
        return chance.choice(lengths)

    def _field(self, depth, members, lengths):
        """Adds to `members` what the field needs before it."""
        chance = self._chance
        kinds = ["int", "int", "int", "real", "string", "chars"]
        kinds += ["array", "array", "record", "choice"] * (depth < 3) + ["leb128", "maybe"] * (
            self._version == 2
        )
        align = chance.choice(_ALIGNMENTS)
        match chance.choice(kinds):
            case "int":
                size = chance.choice((8, 16, 32, 64, chance.randint(1, 64), chance.randint(57, 64)))
                return Int(size, align, chance.random() < 0.5, self._order(size, align))
            case "real":
                return Real(chance.choice((32, 64)), align, self._order(32, align))
            case "string":
                return Chars()
            case "chars":
                return Chars(self._length(members, lengths))
            case "array":
                return Repeated(self._field(depth + 1, members, lengths), self._length(members, lengths))
            case "record":
                return self.record(depth + 1, lengths)
            case "leb128":
                return Leb128(chance.random() < 0.5)
            case "maybe":
                flag = self._earlier(members, Int(1, 1, big=self._big))
                return Maybe(flag, self._field(depth + 1, members, lengths))
        low = chance.choice((-3, 0))
        options = {
            next(self._names): self._field(depth + 1, members, lengths) for _ in range(chance.randint(1, 3))
        }
        labels = tuple((name, low + 2 * at, low + 2 * at + 1) for at, name in enumerate([*options] * 2))
        values = tuple(range(low, labels[-1][-1] + 1))
        tag = Int(chance.randint(5, 64), align, low < 0, self._big, among=values, labels=labels)
        return Choice(self._earlier(members, tag), labels, options)


def random_trace(chance, version, folder):
    """Gives the trace and, in time order, its events with their CPUs."""
    big = chance.random() < 0.5
    inventor = _Inventor(chance, version, big)
    numbers = chance.sample((0, 1, 2, 30, 31, 32, 64, 65535, 2**31 + 1), chance.randint(1, 4))
    id_bits, time_bits = chance.choice(((5, 27), (16, 32), (8, 16), (32, 64)))
    trace = Trace(
        {number: (f"event{number}", inventor.record(0)) for number in numbers},
        inventor.record(2),
        version,
        big,
        id_bits,
        time_bits,
    )
    time, written, files = 1, [], {}
    for sequence in range(chance.randint(1, 3)):
        events = {0: [], 1: []}
        begin = time
        for _ in range(chance.randint(1, 8)):
            time += chance.choice((1, 1000, 2**16 - 1, 2**26, 2**31, 2**33))
            number, cpu = chance.choice(numbers), chance.randint(0, 1)
            values = trace.events[number][1].invent(chance, {}) | trace.context.invent(chance, {})
            events[cpu].append(Event(time, number, values))
            written.append((cpu, events[cpu][-1]))
        for cpu, some in events.items():
            packet = trace.packet(
                some, cpu=cpu, sequence=sequence, begin=begin, end=time, padding=chance.randint(0, 9)
            )
            files[f"chan_{cpu}"] = files.get(f"chan_{cpu}", b"") + packet
    trace.write(folder, **files)
    return trace, written
