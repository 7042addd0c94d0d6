"""Says what a graph's stacks lack, and how to record them better."""

import numpy as np

from bperf_gui.state.stacks.model import Stacks
from bperf_gui.tables.interning import summed_down, summed_up
from bperf_gui.tables.stacks import Cut, Origin

NO_STACKS = "The trace has no call stacks for this time. `bperf record --stacks` records them."
_CUTS = {
    Cut.NO_FRAME_POINTERS: "end in code that keeps no frame pointers, such as libc. "
    "`bperf record --stacks` unwinds through it. The JVM also needs `-XX:+PreserveFramePointer`",
    Cut.AT_JIT_CODE: "end at their first frame of JIT code, where perf's unwinder stops. Open the perf.data "
    "and not its text, or use `bperf record --stacks`; the JVM needs `-XX:+PreserveFramePointer`",
    Cut.COPY_TOO_SMALL: "are deeper than the part that was copied, and lack their outer frames. Record with "
    "a larger `--stack-kib`",
    Cut.NO_BINARY: "cannot be unwound, since their binaries are not here. Give them with `--symfs`, or use "
    "`bperf record --stacks`, which keeps what is needed",
    Cut.KERNEL_ONLY: "have only the kernel's frames. `bperf record --stacks` records the program's too",
}
# A fault in less of the time than this does not hide the answer.
_SHARE_WORTH_SAYING = 0.2
_MOST_FILES_NAMED = 2


def what_is_missing(stacks: Stacks, ns_by_site: np.ndarray) -> list[str]:
    """`ns_by_site` ends with the time that has no stack."""
    ns_by_site, without = ns_by_site[:-1], ns_by_site[-1]
    whole, sites = ns_by_site.sum(), stacks.call_sites
    if not whole:
        return [NO_STACKS] if without or not stacks else []
    by_cut = np.bincount(sites["cut"], ns_by_site, len(Cut)) / whole
    notes = [
        f"Stacks with {by_cut[cut]:.0%} of the time {why}."
        for cut, why in _CUTS.items()
        if by_cut[cut] >= _SHARE_WORTH_SAYING
    ]
    frames = stacks.frames[sites["frame"]]
    reasons = np.where(frames["function"] < 0, stacks.mappings["unnamed"][frames["mapping"]], -1)
    # A stripped runtime is usual, and its own frames are seldom the answer.
    has_names = (
        np.bincount(stacks.frames["mapping"], stacks.frames["function"] >= 0, len(stacks.mappings)) > 0
    )
    reasons[(frames["origin"] == Origin.RUNTIME) & has_names[frames["mapping"]]] = -1
    total, shares = summed_up(sites["caller"], ns_by_site), {}
    for reason in np.unique(reasons[(reasons >= 0) & (total > 0)]).tolist():
        shares[reason] = ns_by_site[summed_down(sites["caller"], reasons == reason) > 0].sum() / whole
    worst = sorted(shares, key=lambda reason: -shares[reason])[:_MOST_FILES_NAMED]
    return notes + [
        f"Some frames have no names: {stacks.texts[one]}."
        for one in worst
        if shares[one] >= _SHARE_WORTH_SAYING
    ]
