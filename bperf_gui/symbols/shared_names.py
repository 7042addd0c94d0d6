"""The names of inlined functions, where `dwz` has moved them to a file that several programs share.

`symbolic` does not follow that link. pyelftools does, slowly, so it is asked only for those names.
"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_HOLDERS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine", "DW_TAG_lexical_block")
_NAMES = ("DW_AT_linkage_name", "DW_AT_MIPS_linkage_name", "DW_AT_name")
_ORIGINS = ("DW_AT_abstract_origin", "DW_AT_specification")
_MOST_REFERENCES = 8


def inlined_names(debug: Path, shared: Path, addresses: Sequence[int]) -> dict[int, list[str]]:
    """By address: the functions that are inlined there, innermost first."""
    from elftools.elf.elffile import ELFFile

    names: dict[int, list[str]] = {}
    # pyelftools raises many kinds on a damaged file.
    with contextlib.suppress(Exception), debug.open("rb") as own, shared.open("rb") as other:
        info: Any = ELFFile(own).get_dwarf_info(False, follow_links=False)
        info.supplementary_dwarfinfo = ELFFile(other).get_dwarf_info(False, follow_links=False)
        for unit in info.iter_CUs():
            if held := _held(unit.get_top_DIE(), addresses):
                _descend(unit.get_top_DIE(), held, names)
    return names


def _descend(entry: Any, addresses: list[int], names: dict[int, list[str]]) -> None:
    for child in entry.iter_children():
        if child.tag == "DW_TAG_namespace":
            _descend(child, addresses, names)
        elif child.tag in _HOLDERS and (held := _held(child, addresses)):
            _descend(child, held, names)
            for address in held if child.tag == "DW_TAG_inlined_subroutine" else ():
                names.setdefault(address, []).append(_name(child))


def _held(entry: Any, addresses: Sequence[int]) -> list[int]:
    ranges = list(_ranges(entry))
    return [address for address in addresses if any(address in own for own in ranges)] if ranges else []


def _ranges(entry: Any) -> Iterator[range]:
    values = entry.attributes
    if "DW_AT_ranges" in values:
        base = getattr(entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc"), "value", 0)
        lists = entry.dwarfinfo.range_lists()
        for part in lists.get_range_list_at_offset(values["DW_AT_ranges"].value, entry.cu):
            if hasattr(part, "base_address"):
                base = part.base_address
            else:
                origin = 0 if part.is_absolute else base
                yield range(origin + part.begin_offset, origin + part.end_offset)
    elif "DW_AT_low_pc" in values and "DW_AT_high_pc" in values:
        low, high = values["DW_AT_low_pc"].value, values["DW_AT_high_pc"]
        yield range(low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value)


def _name(entry: Any) -> str:
    """A C++ function's mangled name has its class too, and may be only in its declaration."""
    values: dict[str, Any] = {}
    for _ in range(_MOST_REFERENCES):
        values = dict(entry.attributes) | values
        if not (origin := next((name for name in _ORIGINS if name in entry.attributes), None)):
            break
        entry = entry.get_DIE_from_attribute(origin)
    return next((values[name].value.decode(errors="replace") for name in _NAMES if name in values), "")
