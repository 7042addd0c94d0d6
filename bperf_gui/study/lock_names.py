"""Gives the locks that findings blame the names of their variables."""

import re
from dataclasses import replace
from pathlib import Path

from bperf_gui.inference.findings import Finding
from bperf_gui.state.functions import Binary
from bperf_gui.support.units import printable

_FUTEX = re.compile(r"futex (0x[0-9a-f]+)")


def with_lock_names(finding: Finding, symbols: Path | None, binaries: list[Binary]) -> Finding:
    """Each mention of "futex 0x404120" becomes "futex 0x404120 = cache_lock", where that can be told."""
    addresses = set(_FUTEX.findall(" ".join([finding.summary, *finding.evidence])))
    if not addresses or not (symbols or binaries):
        return finding
    from bperf_gui.study.symbols import lock_symbol

    names = {address: lock_symbol(symbols, binaries, int(address, 16)) for address in addresses}

    def named(text: str) -> str:
        return _FUTEX.sub(
            lambda found: found[0] + (f" = {printable(name)}" if (name := names.get(found[1])) else ""), text
        )

    return replace(
        finding,
        summary=named(finding.summary),
        headline=named(finding.headline),
        evidence=list(map(named, finding.evidence)),
        resources=[replace(blame, symbol=names.get(blame.name)) for blame in finding.resources],
    )
