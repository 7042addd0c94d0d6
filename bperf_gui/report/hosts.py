"""The machines of a run, and how well their clocks were brought together."""

from collections.abc import Sequence
from typing import Any

from bperf_gui.inference.levels.level import Level
from bperf_gui.state.machines import Host, Hosts
from bperf_gui.support.units import duration, number, plural


def host_records(hosts: Hosts) -> list[dict[str, Any]]:
    """A host's time plus `offset_ns` is the first host's, at its own `at_ns`."""
    return [
        {
            "name": host.name,
            "format": host.format,
            "at_ns": host.clock.origin_ns if place else None,
            "offset_ns": host.clock.offset_ns,
            "drift_ppm": round(host.clock.drift * 1e6, 3),
            "error_ns": host.clock.error_ns,
            "packets": host.clock.packets,
        }
        for place, host in enumerate(hosts.each)
    ]


def clock_words(host: Host, first: Host) -> str:
    clock = host.clock
    if host == first:
        return "all times are on this one"
    if clock.error_ns is None:
        return f"not tied to that of {first.name}"
    side = "behind" if clock.offset_ns > 0 else "ahead of"
    drift = f", with a drift of {number(abs(clock.drift) * 1e6)} ppm" if clock.drift else ""
    return (
        f"{duration(abs(clock.offset_ns))} {side} that of {first.name}{drift}; "
        f"within {duration(clock.error_ns)}, by {plural(clock.packets, 'packet')}"
    )


def hosts_sentence(levels: Sequence[Level]) -> str:
    """Empty where one machine was traced."""
    runs = [run.hosts for level in levels for run in level.runs if run.hosts]
    if not runs:
        return ""
    names = dict.fromkeys(host.name for hosts in runs for host in hosts.each)
    errors = [host.clock.error_ns for hosts in runs for host in hosts.each]
    if None in errors:
        return f"Hosts {', '.join(names)}; not all of their clocks could be brought together."
    worst = duration(max(error or 0 for error in errors))
    return f"Hosts {', '.join(names)}; their packets bring the clocks together to within {worst}."
