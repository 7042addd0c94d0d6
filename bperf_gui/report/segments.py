"""A critical path as flat records that name each segment's process and resource."""

from typing import Any

import numpy as np

from bperf_gui.behaviour.service import Service
from bperf_gui.inference.findings.wording import name_of
from bperf_gui.report.records import segment_records

_JOINED_BY = ("thread", "state", "resource")


def path_records(service: Service, segments: np.ndarray) -> list[dict[str, Any]]:
    """Neighbours in one thread and state, and on one resource, are joined.

    `process` is that of the thread that the path is in. The resource is what the path's own request or
    thread spends that time on: behind a lock's holder, the lock.
    """
    resources = service.resources
    differs = np.ones(len(segments), bool)
    differs[1:] = np.any([np.diff(segments[column].astype(int)) != 0 for column in _JOINED_BY], axis=0)
    firsts, records = segments[differs], []
    named = {
        number: {
            "resource_process": resource.process,
            "resource_kind": str(resource.kind),
            "resource_name": name_of(resource),
        }
        for number in np.unique(segments["resource"]).tolist()
        for resource in [resources[number]]
    }
    plain = segment_records(service.trace, segments)
    owners = np.searchsorted([record["start_ns"] for record in plain], firsts["start"], "right") - 1
    ends = segments["end"][np.roll(differs, -1)].tolist()
    for owner, end, (start, thread, number) in zip(
        owners.tolist(), ends, firsts[["start", "thread", "resource"]].tolist(), strict=True
    ):
        process = resources.programs[resources.program_of[thread]] or None
        records.append(plain[owner] | {"start_ns": start, "end_ns": end, "process": process} | named[number])
    return records
