"""What is asked of a study, from flags and from a `[gate]` table."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bperf_gui.gates.budget import Budget, parse_budget, parse_slowdown
from bperf_gui.study.manifest import GATE_KEYS, Manifest, read_manifest
from bperf_gui.study.study import Study
from bperf_gui.support.errors import BperfError
from bperf_gui.support.units import number, plural


@dataclass(frozen=True)
class Gate:
    fail_on: frozenset[str] = frozenset()
    """Indicators' ids or "any"; for a comparison, "regression"."""
    budgets: tuple[Budget, ...] = ()
    max_slowdown: float | None = None
    """As a share. With None, whatever is beyond noise is a regression."""
    skip_loads: frozenset[int] = frozenset()
    has_file: bool = False
    """The user has named a file with a `[gate]`, which takes the place of the study's."""
    notes: tuple[str, ...] = ()
    """What a file has decided. Whoever wrote that file may have decided the outcome."""

    def with_file(self, file: Path) -> "Gate":
        manifest = read_manifest(file)
        if not manifest.gate:
            raise BperfError(f"{file}: has no [gate] table, or an empty one")
        gate = self._with_table(manifest.gate, str(file))
        if replace(manifest, gate={}) != Manifest() or manifest.warnings:
            gate = replace(gate, notes=(*gate.notes, f"Only the [gate] table of {file} is used."))
        return replace(gate, has_file=True)

    def applied_to(self, *studies: Study) -> "Gate":
        """Adds the first `[gate]` that the studies have, and has them leave out the skipped loads."""
        gate = self
        stored = [study for study in studies if study.layout.manifest.gate]
        if stored and not self.has_file:
            gate = self._with_table(stored[0].layout.manifest.gate, _file_of(stored[0]))
        for study in studies:
            study.leave_out(gate.skip_loads)
        return replace(gate, notes=(*gate.notes, *(note for study in studies for note in _choices(study))))

    def _with_table(self, table: dict[str, Any], file: str) -> "Gate":
        """Budgets add up. For the other keys, a flag wins."""
        given = {key.strip().casefold().replace("-", "_"): value for key, value in table.items()}
        if len(given) < len(table):
            raise BperfError(f"{file}: [gate] has a key twice, in different spelling; keep one")
        for key in sorted(given.keys() - GATE_KEYS):
            near = difflib.get_close_matches(key, GATE_KEYS, 1) or GATE_KEYS
            raise BperfError(f"{file}: [gate] has no key {key[:60]!r}; choose from {', '.join(near)}")
        budgets = [parse_budget(str(text), file) for text in _as_list(given.get("budgets", []))]
        gate = replace(self, budgets=tuple(dict.fromkeys([*budgets, *self.budgets])))
        said = [plural(len(budgets), "budget")] if budgets else []
        if "max_slowdown" in given and self.max_slowdown is None:
            share = parse_slowdown(given["max_slowdown"], f"{file}: max_slowdown")
            gate = replace(gate, max_slowdown=share)
            said.append(f"max_slowdown = {number(100 * share)}%")
        skipped = parse_skipped(_as_list(given.get("skip_loads", [])), f"{file}: skip_loads")
        if skipped and not self.skip_loads:
            gate = replace(gate, skip_loads=skipped)
            said.append(f"skip_loads = {sorted(skipped)}")
        return replace(gate, notes=(*self.notes, f"{file} sets {', '.join(said)}.")) if said else gate


def parse_skipped(values: Sequence[object], origin: str) -> frozenset[int]:
    words = [word for value in values for word in str(value).replace(",", " ").split()]
    for word in words:
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}(\.0+)?", word):
            raise BperfError(f"{origin} takes loads, which are whole numbers from 1 up, not {word[:60]!r}")
    return frozenset(int(float(word)) for word in words)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _file_of(study: Study) -> str:
    return f"{study.layout.folder or study.paths[0]}/study.toml"


def _choices(study: Study) -> Iterator[str]:
    """What else the study's own file changes about the things that are judged."""
    manifest = study.layout.manifest
    chosen = [
        f"{key} = {value}"
        for key in ("process", "container", "port", "requests")
        if (value := getattr(manifest, key)) and value == getattr(study.options, key)
    ]
    chosen += [text for name, text in study.thresholds.changes().items() if name in manifest.thresholds]
    if not study.options.loads and (manifest.loads or manifest.loads_in_order):
        chosen += [
            f"load {trace.load} for {trace.name}"
            for trace in study.layout.traces
            if trace.load not in [int(digits) for digits in re.findall(r"[0-9]{1,9}", trace.name)]
        ]
    if chosen:
        yield f"{_file_of(study)} sets {', '.join(chosen)}."
