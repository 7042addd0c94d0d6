"""Says what a graph's stacks lack, and how to record them better."""

import numpy as np

from bperf_gui.state.stacks.model import INTERPRETERS, Stacks
from bperf_gui.support.units import percent
from bperf_gui.tables.interning import nearest_marked, summed_down, summed_up
from bperf_gui.tables.origin import Origin
from bperf_gui.tables.stacks import DEEPEST, Cut

NO_STACKS = "The trace has no call stacks for this time. `bperf record --stacks` records them."
_CUTS = {
    Cut.NO_FRAME_POINTERS: "end in code that keeps no frame pointers, such as libc. "
    "`bperf record --stacks` unwinds through it",
    Cut.AT_JIT_CODE: "end at their first frame of JIT code, where perf's unwinder stops. Open the perf.data "
    "and not its text, or use `bperf record --stacks`",
    Cut.COPY_TOO_SMALL: "are deeper than the part that was copied, and lack their outer frames. Record with "
    "a larger `--stack-kib`",
    Cut.NO_BINARY: "cannot be unwound, since their binaries are not here. Give them with `--symfs`, or use "
    "`bperf record --stacks`, which keeps what is needed",
    Cut.KERNEL_ONLY: "have only the kernel's frames. `bperf record --stacks` records the program's too",
}
# A stack without its outer frames is drawn under the wrong caller, so even one such stack gets a note.
_DEPTH_CUTS = {
    Cut.TRACERS_LIMIT: "are deeper than the tracer records, and lack their outer frames. perf takes 127 "
    "frames unless kernel.perf_event_max_stack is raised, LTTng 128, and ftrace 8 of a program's",
    Cut.TOO_DEEP: f"have more than {DEEPEST:,} frames, and only that many of the innermost are read",
}
_JVM_INTERPRETER = "Interpreter"
_HOW_TO_SAMPLE = {"Python": "or with `-X perf`", "Ruby": "where rbspy is installed"}
_INTERPRETED = (
    "are in Java methods that were not compiled yet, and so have no names. Warm the JVM up for longer "
    "(`--warm-up`), or start it with `-XX:CompileThresholdScaling=0.05`"
)
# Incomplete stacks in less of the time than this get no advice.
_SHARE_WORTH_SAYING = 0.2
_MOST_FILES_NAMED = 2


def _without_samples(stacks: Stacks, language: str) -> list[str]:
    if notes := stacks.script_notes[:_MOST_FILES_NAMED]:
        return [f"{language}'s own functions are missing: {note}." for note in notes]
    if stacks.in_script.any():
        return [f"Some waits fell between two samples of {language}, and have only native frames."]
    how = _HOW_TO_SAMPLE[language]
    return [f"{language}'s own functions are in the stacks with `bperf record --stacks`, {how}."]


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
    if by_cut[Cut.NO_FRAME_POINTERS] >= _SHARE_WORTH_SAYING and any(
        text.endswith("/libjvm.so") for text in stacks.texts
    ):
        notes[0] += " With plain perf, the JVM needs `-XX:+PreserveFramePointer`."
    notes += [
        f"Stacks with {percent(by_cut[cut])} of the time {why}."
        for cut, why in _DEPTH_CUTS.items()
        if by_cut[cut]
    ]
    frames = stacks.frames[sites["frame"]]
    if _JVM_INTERPRETER in stacks.texts:
        is_interpreted = frames["function"] == stacks.texts.index(_JVM_INTERPRETER)
        innermost = nearest_marked(sites["caller"], is_interpreted | (frames["origin"] == Origin.PROGRAM))
        if (
            share := ns_by_site[np.append(is_interpreted, False)[innermost]].sum() / whole
        ) >= _SHARE_WORTH_SAYING:
            notes.append(f"Stacks with {share:.0%} of the time {_INTERPRETED}.")
    reasons = np.where(frames["function"] < 0, stacks.mappings["unnamed"][frames["mapping"]], -1)
    # A stripped runtime or library is usual, and matters only in a stack that names nothing of the program.
    is_own = frames["origin"] == Origin.PROGRAM
    is_named = summed_down(sites["caller"], is_own & (frames["function"] >= 0)) > 0
    for language in _HOW_TO_SAMPLE:
        loops = [at for at, text in enumerate(stacks.texts) if INTERPRETERS.get(text) == language]
        interprets = summed_down(sites["caller"], np.isin(frames["function"], loops)) > 0
        if ns_by_site[interprets & ~is_named].sum() >= _SHARE_WORTH_SAYING * whole:
            notes += _without_samples(stacks, language)
    shares = {}
    for reason in np.unique(reasons[(reasons >= 0) & (summed_up(sites["caller"], ns_by_site) > 0)]).tolist():
        affected = summed_down(sites["caller"], reasons == reason) > 0
        matters = is_own[reasons == reason].any() or frames["origin"][reasons == reason][0] == Origin.KERNEL
        shares[reason] = ns_by_site[affected & (matters | ~is_named)].sum() / whole
    worst = sorted(shares, key=lambda reason: -shares[reason])[:_MOST_FILES_NAMED]
    return notes + [
        f"Some frames have no names: {stacks.texts[function]}."
        for function in worst
        if shares[function] >= _SHARE_WORTH_SAYING
    ]
