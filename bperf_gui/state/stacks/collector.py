"""Takes stacks of addresses from a format's reader, and turns them into named frames and call sites."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bperf_gui.formats.text.stacks import PrintedFrame
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds.fixed import FEWEST_FRAMES_OF_A_WALK
from bperf_gui.symbols.code import Binary, Code, JitCode, code_of
from bperf_gui.symbols.names import Function, jit_function, native_function
from bperf_gui.symbols.search import KERNEL, Mapped, Search
from bperf_gui.tables.interning import Pairs, ancestries, kept_depths, ranges, summed_down
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.stacks import CALL_SITE, MAPPING, STACK_FRAME, Cut

PERF_DEEPEST = 127
"""How many frames perf's call chains have at most, unless kernel.perf_event_max_stack was changed."""

_MAPPING_BITS = 24
_THREAD_START = re.compile(
    r"_*(start|clone3?|start_thread|thread_start|libc_start_\w+|runtime\.(goexit|m\w+))"
)


Frames = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The depths of stacks; and each frame's mapping and address, innermost first."""
Numbered = tuple[np.ndarray, np.ndarray]
"""Some rows of a trace's `stack_events`, and the numbers that `Collector.add` gave their stacks."""


class Named(NamedTuple):
    texts: list[str]
    mappings: np.ndarray
    frames: np.ndarray
    call_sites: np.ndarray
    sites: np.ndarray
    """For each stack that was asked about."""


class Collector:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.mapped: list[Mapped] = []
        self.printed: Sequence[PrintedFrame] = ()
        """The frames of a text, which come with names."""
        self.codes: dict[int, Code] = {}
        """By mapping, for those that have been looked into."""
        self._numbers: dict[object, int] = {}
        self._locations, self._tree = Pairs(), Pairs()
        self._texts: dict[str, int] = {}
        self.kernel = NULL

    def mapping(self, mapped: Mapped) -> int:
        key = mapped.path, mapped.build_id or mapped.inode
        if key not in self._numbers:
            self._numbers[key] = len(self.mapped)
            self.mapped.append(mapped)
            self.kernel = self._numbers[key] if mapped.path == KERNEL else self.kernel
        number = self._numbers[key]
        # Copies are noted only for the processes that ran, and the first to map a library is often idle.
        if (
            number not in self.codes
            and self.search.has_copy(mapped)
            and not self.search.has_copy(self.mapped[number])
        ):
            self.mapped[number] = mapped
        return number

    def code(self, mapping: int) -> Code:
        if mapping not in self.codes:
            self.codes[mapping] = code_of(self.mapped[mapping], self.search)
        return self.codes[mapping]

    def add(
        self,
        depths: np.ndarray,
        mappings: np.ndarray,
        addresses: np.ndarray,
        cuts: np.ndarray | None = None,
        printed: np.ndarray | None = None,
    ) -> np.ndarray:
        """Numbers stacks, whose frames come innermost first. An empty one gets a negative number.

        A stack ends before its first address in no mapping: unwinding had gone wrong there.
        """
        firsts = np.cumsum(depths) - depths
        strays = np.concatenate([[0], np.cumsum(mappings < 0)])
        kept = strays[1:] == np.repeat(strays[firsts], depths)
        if cuts is not None:  # A walk that has gone astray can go on for ever.
            cuts = np.where(
                (cuts >= Cut.TRACERS_LIMIT) & (kept_depths(depths, kept) < depths), Cut.WHOLE, cuts
            )
        # A return address lies after its call, and so perhaps in the next line or function.
        returns = np.concatenate([[False], (mappings[:-1] == self.kernel) == (mappings[1:] == self.kernel)])
        returns = returns[: len(mappings)]
        returns[firsts[depths > 0]] = False
        keys = mappings.astype(np.int64) << 1 | returns
        if printed is not None:
            keys |= (printed + 1) << _MAPPING_BITS
        roots = np.full(len(depths), NULL) - (0 if cuts is None else cuts.astype(np.int64))
        locations = self._locations.numbers(keys[kept], addresses[kept])
        return self._tree.paths(roots, kept_depths(depths, kept), locations)

    def add_parts(self, inner: Frames, outer: Frames, cuts: np.ndarray | None = None) -> np.ndarray:
        """The same for stacks whose kernel and user parts come apart."""
        owners = np.concatenate([np.repeat(np.arange(len(part[0])), part[0]) for part in (inner, outer)])
        order = np.argsort(owners, kind="stable")
        mappings, addresses = (np.concatenate([inner[at], outer[at]])[order] for at in (1, 2))
        return self.add(inner[0] + outer[0], mappings, addresses, cuts)

    def named(self, stacks: np.ndarray, progress: Progress) -> Named:
        """Gives each address its functions. `stacks` are numbers from `add`."""
        frames, counts, mappings = self._frames(progress)
        firsts = np.cumsum(counts) - counts
        parents, locations = self._tree.firsts, self._tree.seconds
        roots = summed_down(parents, np.minimum(parents, 0))
        distinct, which = np.unique(stacks[stacks >= 0], return_inverse=True)
        tree, ends = Pairs(), np.zeros(len(distinct), np.int64)
        for some, depths, nodes in ancestries(parents, distinct):
            at = locations[nodes]
            inlined = ranges(firsts[at], counts[at])
            ends[some] = tree.paths(roots[distinct[some]], kept_depths(depths, counts[at]), inlined)
        sites = np.full(len(stacks), NULL, np.int32)
        sites[stacks >= 0] = ends[which]
        call_sites = np.zeros(len(tree), CALL_SITE)
        call_sites["caller"], call_sites["frame"] = np.maximum(tree.firsts, NULL), tree.seconds
        call_sites["cut"] = _cuts(tree, frames, mappings, list(self._texts))
        return Named(list(self._texts), mappings, frames, call_sites, sites)

    def _text(self, text: str | None) -> int:
        return self._texts.setdefault(text, len(self._texts)) if text else NULL

    def _frames(self, progress: Progress) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each location's frames in turn, how many those are, and the mappings."""
        keys, addresses = self._locations.firsts, self._locations.seconds
        holders, printed = (keys >> 1) % (1 << _MAPPING_BITS - 1), (keys >> _MAPPING_BITS) - 1
        mappings = np.zeros(len(self.mapped), MAPPING)
        mappings["path"] = mappings["build_id"] = mappings["unnamed"] = NULL
        found: list[Sequence[Function]] = [()] * len(keys)
        for mapping in np.unique(holders).tolist():
            progress.report("Naming stacks", mapping / len(self.mapped))
            at, code, mapped = np.flatnonzero(holders == mapping), self.code(mapping), self.mapped[mapping]
            functions = code.functions(addresses[at] - (keys[at] & 1))
            if self.printed:
                functions = _with_printed(functions, [self.printed[frame] for frame in printed[at]], code)
            for location, named in zip(at.tolist(), functions, strict=True):
                found[location] = named or (Function(None, origin=code.origin),)
            why = None if all(functions) else code.why_unnamed()
            if self.printed and why and not code.files and any(functions) and isinstance(code, Binary):
                why = f"{mapped.path} is stripped; install its debug symbols and print the text again"
            texts = map(self._text, (mapped.path, mapped.build_id, why))
            mappings[mapping] = (*texts, code.origin, isinstance(code, JitCode))
        rows = [
            (address, mapping, self._text(name), self._text(file), line or NULL, origin, depth < len(named))
            for address, mapping, named in zip(addresses.tolist(), holders.tolist(), found, strict=True)
            for depth, (name, file, line, origin) in enumerate(named, 1)
        ]
        frames, counts = np.array(rows, STACK_FRAME), np.array(list(map(len, found)), np.int64)
        if self.printed:
            frames["inlined"] |= np.repeat([self.printed[frame].inlined for frame in printed], counts).astype(
                bool
            )
        return frames, counts, mappings


def _with_printed(
    looked_up: Sequence[Sequence[Function]], frames: list[PrintedFrame], code: Code
) -> list[Sequence[Function]]:
    """A text has no build ids, so a binary that the user gave must agree with the names that it has."""
    own = [
        frame.name
        and (
            jit_function(frame.name)
            if isinstance(code, JitCode)
            else native_function(frame.name, code.origin)
        )
        for frame in frames
    ]
    pairs = list(zip(looked_up, own, strict=True))
    disagrees = any(found and name and found[-1].name != name.name for found, name in pairs)
    keeps_names = disagrees or any(frame.inlined for frame in frames) or not isinstance(code, Binary)
    return [
        [name] if name and (keeps_names or not found) else [] if disagrees else found for found, name in pairs
    ]


def _cuts(tree: Pairs, frames: np.ndarray, mappings: np.ndarray, texts: list[str]) -> np.ndarray:
    """What the unwinder said; or else what the stack's shape shows."""
    parents, own = tree.firsts, frames[tree.seconds]
    said = NULL - summed_down(parents, np.minimum(parents, 0))
    outermost = frames[outermost_rows := summed_down(parents, np.where(parents < 0, tree.seconds, 0))]
    in_user_space = summed_down(parents, own["origin"] != Origin.KERNEL)
    if not in_user_space.any():
        return np.full(len(tree), Cut.KERNEL_ONLY)
    compiled = summed_down(parents, mappings["is_jit"][own["mapping"]])
    starts = [number for number, text in enumerate(texts) if _THREAD_START.fullmatch(text)]
    is_short = (in_user_space > 0) & (in_user_space < FEWEST_FRAMES_OF_A_WALK)
    is_short &= (summed_down(parents, own["origin"] == Origin.PROGRAM) == 0) & (compiled == 0)
    # With a higher limit than perf's own, the deepest stacks end in code that is called elsewhere.
    depths = summed_down(parents, ~own["inlined"])
    is_deepest = (depths == depths.max()) & (depths > PERF_DEEPEST)
    if is_deepest.any():
        is_deepest &= np.isin(outermost_rows, tree.seconds[parents >= 0])
    return np.select(
        [
            said != Cut.WHOLE,
            is_deepest,
            mappings["is_jit"][outermost["mapping"]] & (compiled == 1) & (in_user_space > 1),
            is_short & ~np.isin(outermost["function"], starts),
        ],
        [said, Cut.TRACERS_LIMIT, Cut.AT_JIT_CODE, Cut.NO_FRAME_POINTERS],
        Cut.WHOLE,
    )
