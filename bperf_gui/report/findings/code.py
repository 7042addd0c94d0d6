"""The code behind a finding, in words."""

import itertools
import re
from collections.abc import Sequence

from bperf_gui.behaviour.flames.tree import FrameRole
from bperf_gui.behaviour.flames.typical import CodePlace, Typical, own_frame, programs_frames
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.behaviour.waits.runtimes import RuntimeWork
from bperf_gui.inference.measures.code import Code, is_script, work_of
from bperf_gui.support.units import printable

_CALLERS_NAMED = 2
_FRAMES_LISTED = 12
_WORK_WORDS = {
    RuntimeWork.COLLECTOR: "That is the garbage collector, not a lock of the program.",
    RuntimeWork.SAFEPOINT: "That is a safepoint of the JVM, most often for garbage collection.",
    RuntimeWork.ALLOCATOR: "That is the memory allocator's lock, not one of the program.",
}

_WORK_REMEDIES = {
    RuntimeWork.COLLECTOR: "Allocate less for each request, give the heap more room, or choose a collector "
    "with shorter pauses. The runtime's own log of collections says which.",
    RuntimeWork.SAFEPOINT: "Find out what stops the JVM, with `-Xlog:safepoint`. If it is the collector, "
    "allocate less, give the heap more room, or choose one with shorter pauses.",
    RuntimeWork.ALLOCATOR: "Allocate less for each request, raise `MALLOC_ARENA_MAX`, or use an allocator "
    "with caches for each thread, such as jemalloc.",
}


def runtime_remedy(code: Code) -> str | None:
    """Where the runtime or a pool is at fault, the remedy for a lock does not apply."""
    if pool := code.pool:
        return (
            f"Raise {pool.name}'s `{pool.setting}`, if what it connects to has room for more. Or keep "
            "each connection for less time: take it late, and give it back before other work."
        )
    work = code.runtime or work_of(code.holder)
    return _WORK_REMEDIES.get(work) if work and (code.runtime or work == RuntimeWork.COLLECTOR) else None


def lock_by_its_code(code: Code) -> str | None:
    """For a headline."""
    if code.runtime:
        return code.runtime.value
    if code.is_for_a_client:
        return None
    frames = programs_frames(_without_shared_frames(code.waits.places, code.holder.places))
    return f"the lock in {printable(frames[0].function)}" if frames else None


def _quoted(place: CodePlace) -> str:
    name = f"`{printable(place.function).replace('`', '')}`"
    return (
        f"{name} ({printable(place.source)})" if place.source and place.source not in place.function else name
    )


def _without_shared_frames(places: Sequence[CodePlace], other: Sequence[CodePlace]) -> Sequence[CodePlace]:
    """Without the innermost frames that both stacks have, such as the lock's own functions."""
    pairs = enumerate(zip(places, other, strict=False))
    shared = next((at for at, (ours, theirs) in pairs if ours.function != theirs.function), 0)
    return places[shared:] if programs_frames(places[shared:]) else places


def in_words(places: Sequence[CodePlace], callers: int = _CALLERS_NAMED) -> str | None:
    """The program's own frame, with some callers if a bare name is all it has. Else the library's entry."""
    own = programs_frames(places)
    if not own:
        return next((_quoted(place) for place in reversed(places) if place.role == FrameRole.LIBRARY), None)
    others = [] if own[0].file or re.search(r"::|\.", own[0].function) else own[1 : callers + 1]
    return _quoted(own[0]) + (f" (from {', '.join(map(_quoted, others))})" if others else "")


def _entry(places: Sequence[CodePlace]) -> CodePlace | None:
    """The user's function that a framework has called, and that leads to their innermost one."""
    inside = itertools.dropwhile(lambda place: place.role != FrameRole.PROGRAM, places)
    own = list(itertools.takewhile(lambda place: place.role == FrameRole.PROGRAM, inside))
    # A stack that is the user's to its end begins in `main`, which says nothing.
    return own[-1] if own and own[-1] != places[-1] else None


def _whereabouts(resource: Resource, code: Code, is_event_loop: bool) -> list[str | None]:
    waits, holder = code.waits.places, code.holder.places
    if code.runtime == RuntimeWork.INTERPRETER_LOCK:  # Its waiters are wherever they lost it.
        holding = in_words(programs_frames(holder))
        return [holding and f"The thread that holds it is mostly in {holding}."]
    waiting, holding = (
        in_words(_without_shared_frames(waits, holder)),
        in_words(_without_shared_frames(holder, waits), callers=1),
    )
    if resource.kind in (ResourceKind.CPU, ResourceKind.QUOTA):
        return [holding and f"The CPU time goes mostly to {holding}."]
    if is_event_loop and (entry := _entry(holder)) and is_script(entry, ".py"):
        inner = "" if entry == own_frame(holder) else f", in {holding}"
        return [f"{_quoted(entry)} blocks the loop{inner}."]
    if resource.kind in LOCKS and code.is_for_a_client:  # How a server waits tells its user nothing.
        return []
    if waiting and holding and resource.kind in LOCKS:
        return [f"Requests wait in {waiting}, whose holder is in {holding}."]
    busy = "The goroutine that they wait for" if code.in_goroutines else "The busy thread"
    who = "Its holder" if resource.kind in LOCKS else busy
    return [waiting and f"Requests wait in {waiting}.", holding and f"{who} is mostly in {holding}."]


def queue_sentence(resource: Resource, code: Code | None, is_event_loop: bool = False) -> str:
    """Where requests wait, and what the holder does. It may be empty."""
    if not code:
        return ""
    said = _whereabouts(resource, code, is_event_loop)
    if (site := code.site) and code.is_for_a_client:
        is_work = resource.kind in (ResourceKind.CPU, ResourceKind.QUOTA)
        lead = "That work is done for" if is_work else "Meanwhile the service's own code is in"
        said.append(f"{lead} {_quoted(site)}.")
    if code.runtime:
        said.append(_WORK_WORDS.get(code.runtime))
    elif work_of(code.holder) == RuntimeWork.COLLECTOR:
        said.append("That time is the garbage collector's.")
    elif not any(said) and (code.waits.notes or code.holder.notes):
        said.append("The stacks do not name the program's own code.")
    return " ".join(filter(None, said))


def queue_evidence(code: Code | None) -> list[str]:
    if not code:
        return []
    stacks = ("Requests mostly wait in", code.waits), ("The holder or worker is mostly in", code.holder)
    listed = [f"{words} {stack_in_words(stack)}." for words, stack in stacks if stack.places]
    is_exact = code.site and code.site.file
    return listed if is_exact else [*listed, *(code.waits.notes or code.holder.notes)]


def stack_in_words(stack: Typical) -> str:
    return " ← ".join(map(_quoted, stack.places[:_FRAMES_LISTED])) + (
        " ← …" if len(stack.places) > _FRAMES_LISTED else ""
    )


def site_sentence(stack: Typical, lead: str) -> str:
    """Empty, or such as "They are sent from `flush` (log.c:12)."."""
    site = in_words(stack.places)
    return f"{lead} {site}." if site else ""


def pause_sentence(stack: Typical) -> str:
    work = work_of(stack)
    if work in (RuntimeWork.COLLECTOR, RuntimeWork.SAFEPOINT):
        return f"The stacks show that it is {work.value}."
    return site_sentence(stack, "The time goes to")


def site_details(stack: Typical) -> dict[str, object]:
    site = own_frame(stack.places)
    return (
        {"site": site and site.function, "site_source": site and site.source, "stack": stack.functions}
        if stack.places
        else {}
    )
