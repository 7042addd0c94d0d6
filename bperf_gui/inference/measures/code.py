"""Names the code behind a finding, from the trace's call stacks."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.behaviour.flames.tree import FrameRole
from bperf_gui.behaviour.flames.typical import CodePlace, Typical, own_frame, programs_frames, typical_stack
from bperf_gui.behaviour.flames.weights import (
    Weighted,
    sites_of_calls,
    taken_within,
    weigh_intervals,
    weigh_spans,
    weigh_waits,
)
from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.behaviour.waits.runtimes import RuntimeWork, runtime_work
from bperf_gui.inference.measures.goroutine_code import goroutine_stacks, waiting_goroutines, why_unprobed
from bperf_gui.state.stacks.model import INTERPRETERS
from bperf_gui.state.trace import Trace
from bperf_gui.support.units import printable
from bperf_gui.symbols.pools import Pool, pool_of
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State

_INTERPRETER = re.compile(r"_?Py[A-Z_]|rb_|vm_exec")
_RUBY_MUTEX = re.compile(r"rb_mutex_(lock|synchronize)")
_MOST_STRETCHES = 20_000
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


class Code(NamedTuple):
    waits: Typical = Typical()
    holder: Typical = Typical()
    """The stack of the holder, or of the worker, meanwhile."""
    client: Typical = Typical()
    """Where those are in a server such as a database: the user's own stack that it works or waits for."""
    known_as: RuntimeWork | None = None
    """What the waits' behaviour shows, where a stripped runtime's stacks do not."""
    in_goroutines: bool = False
    """The waiters and the holders are goroutines, not threads."""

    @property
    def site(self) -> CodePlace | None:
        waiting, holding = own_frame(self.waits.places), own_frame(self.holder.places)
        # Whoever waits for the interpreter's lock is not at fault.
        site = holding or waiting if self.runtime == RuntimeWork.INTERPRETER_LOCK else waiting or holding
        return site or own_frame(self.client.places)

    @property
    def is_for_a_client(self) -> bool:
        """The site is in another tier than the waits."""
        return bool(self.site) and self.site not in (*self.waits.places, *self.holder.places)

    @property
    def waiting_site(self) -> str | None:
        return self.runtime or next((place.function for place in programs_frames(self.waits.places)), None)

    @property
    def runtime(self) -> RuntimeWork | None:
        """Set where requests wait for the runtime, and not for anything of the program."""
        return self.known_as or work_of(self.waits)

    @property
    def pool(self) -> Pool | None:
        """Set where requests wait for one of a library's connections."""
        pools = (pool_of(place.function, place.file) for place in _below_the_program(self.waits))
        return None if self.runtime else next(filter(None, pools), None)

    @property
    def remedy(self) -> str | None:
        """Where the runtime or a pool is at fault, the remedy for a lock does not apply."""
        if pool := self.pool:
            return (
                f"Raise {pool.name}'s `{pool.setting}`, if what it connects to has room for more. Or keep "
                "each connection for less time: take it late, and give it back before other work."
            )
        work = self.runtime or work_of(self.holder)
        return _WORK_REMEDIES.get(work) if work and (self.runtime or work == RuntimeWork.COLLECTOR) else None

    @property
    def lock_name(self) -> str | None:
        """For a headline."""
        if self.runtime:
            return self.runtime.value
        if self.is_for_a_client:
            return None
        frames = programs_frames(_without_shared_frames(self.waits.places, self.holder.places))
        return f"the lock in {printable(frames[0].function)}" if frames else None

    @property
    def is_in_ruby(self) -> bool:
        places = *self.waits.places, *self.holder.places
        return any(INTERPRETERS.get(place.function) == "Ruby" or _is_script(place, ".rb") for place in places)

    def is_interpreter_lock(self, looks_like_gil: bool) -> bool:
        """A stripped interpreter does not name its lock, so the guess from the waits holds unless refuted."""
        if self.runtime:
            return self.runtime == RuntimeWork.INTERPRETER_LOCK
        if self.pool or any(_RUBY_MUTEX.fullmatch(place.function) for place in _in_native_code(self.waits)):
            return False
        is_interpreted = any(_INTERPRETER.match(function) for function in self.waits.functions)
        is_interpreted |= any(map(_is_script, self.waits.places))
        return looks_like_gil and (is_interpreted or not programs_frames(self.waits.places))

    @property
    def fields(self) -> dict[str, Any]:
        """Those of `Blame`."""
        site = self.site
        return {
            "waits_in": self.waits.functions,
            "holder_in": self.holder.functions,
            "site": site and site.function,
            "site_file": site and site.file,
            "site_line": site and site.line,
        }


def _is_script(place: CodePlace, suffixes: str | tuple[str, ...] = (".py", ".rb", ".ru")) -> bool:
    return (place.file or "").endswith(suffixes)


def _in_native_code(stack: Typical) -> Iterator[CodePlace]:
    """The frames that the innermost interpreted function has called."""
    return itertools.takewhile(
        lambda place: place.function not in INTERPRETERS and not _is_script(place), stack.places
    )


def _below_the_program(stack: Typical) -> Iterator[CodePlace]:
    return itertools.takewhile(lambda place: not programs_frames([place]), stack.places)


def work_of(stack: Typical) -> RuntimeWork | None:
    return runtime_work(place.function for place in _below_the_program(stack))


def same_code(
    these: Mapping[Resource, Code | None], those: Mapping[Resource, Code | None]
) -> Iterator[tuple[Resource, Resource]]:
    """Pairs two runs' locks that are waited for in one function, wherever a restart has put them."""
    sites = {
        code.waiting_site: lock for lock, code in reversed(list(those.items())) if code and code.waiting_site
    }
    for lock, code in these.items():
        if code and code.waiting_site in sites:
            yield lock, sites.pop(code.waiting_site)


def _typical(trace: Trace, weighted: Weighted) -> Typical:
    return typical_stack(trace, weighted.call_site, weighted.ns)


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MOST_STRETCHES + 1]


def code_of_queue(
    behaviour: Behaviour, resource: Resource, waits: np.ndarray, holds: np.ndarray
) -> Code | None:
    """`waits` are rows of spans. Where no hold is seen, the holder is whoever the waiters' paths lead to."""
    trace, service = behaviour.trace, behaviour.service
    if not trace.stacks:
        return None
    if resource.kind == ResourceKind.QUOTA:
        return code_on_cpus(behaviour, resource.process)
    if in_goroutines := goroutine_stacks(behaviour, resource):
        return Code(*in_goroutines, in_goroutines=True)
    if resource.kind == ResourceKind.RUNTIME and (notes := why_unprobed(trace, resource.process)):
        return Code(Typical(notes=notes))
    if len(holds := _some(holds)):
        holder = weigh_intervals(trace, holds["thread"], holds["start"], holds["end"])
    else:
        segments = behaviour.sampled_paths.segments
        segments = segments[
            (segments["resource"] == service.resources.number(resource)) & (segments["span"] != NULL)
        ]
        segments = segments[segments["activity"] != segments["resource"]]
        holder = weigh_spans(trace, segments["span"], segments["start"], segments["end"])
    # A holder that has just been woken is in the run queue with the stack of its lock wait. Skip that.
    kept = holder.state != State.PREEMPTED
    return Code(
        _typical(trace, weigh_waits(trace, _some(waits))),
        typical_stack(trace, holder.call_site[kept], holder.ns[kept]),
        _own_client(behaviour, "resource", resource),
    )


def _own_client(behaviour: Behaviour, column: str, resource: Resource) -> Typical:
    """The user's nearest code on the paths, while that column of their segments has the resource."""
    trace, stacks = behaviour.trace, behaviour.trace.stacks
    if not stacks.in_own_code.any():
        return Typical()
    spans, paths = trace.spans.rows, behaviour.sampled_paths
    runs_own_code = np.zeros(len(trace.threads), bool)
    runs_own_code[spans["thread"][stacks.in_own_code[stacks.of_spans["call_site"]]]] = True
    is_own = np.append(runs_own_code[spans["thread"]], False)
    segments = paths.segments[paths.segments[column] == behaviour.service.resources.number(resource)]
    if in_goroutine := waiting_goroutines(behaviour, segments):
        return in_goroutine
    waits, parents = (np.append(paths.links[name], NULL) for name in ("span", "parent"))
    rows, links = segments["span"], segments["link"]
    while (goes_up := ~is_own[rows] & (links != NULL)).any():
        rows, links = np.where(goes_up, waits[links], rows), np.where(goes_up, parents[links], links)
    # An event loop waits for all its calls in one place.
    kept = is_own[rows] & ~np.append(behaviour.service.loops.idle, False)[spans["call"][rows]]
    weighted = weigh_spans(trace, rows[kept], segments["start"][kept], segments["end"][kept])
    return _typical_as_sampled(trace, weighted.call_site, weighted.ns)


def _typical_as_sampled(trace: Trace, sites: np.ndarray, weights: np.ndarray) -> Typical:
    """Scripts are sampled, so only some of a program's stacks have their frames. Those speak for the rest."""
    seen = trace.stacks.in_script[sites]
    return (
        typical_stack(trace, sites[seen], weights[seen])
        if seen.any()
        else typical_stack(trace, sites, weights)
    )


def code_on_cpus(behaviour: Behaviour, program: str | None = None) -> Code | None:
    """What a program computes under load, in any thread. By default it is the one that computes most."""
    trace, resources, active = behaviour.trace, behaviour.service.resources, behaviour.active
    if not trace.stacks:
        return None
    running = (
        resource.process for resource in behaviour.account.totals if resource.kind == ResourceKind.RUNNING
    )
    if not (program := program or next(running, None)):
        return None
    samples = trace.stacks.samples.rows
    chosen = resources.program_of[samples["thread"]] == resources.programs.index(program)
    chosen &= active.overlaps(samples["start"], samples["start"] + 1) > 0
    return Code(
        holder=typical_stack(trace, samples["call_site"][chosen], samples["ns"][chosen]),
        client=_own_client(behaviour, "activity", Resource(ResourceKind.RUNNING, program)),
    )


def code_of_interpreter_lock(behaviour: Behaviour, code: Code, program: str) -> Code:
    """It changes hands unseen. But whichever thread computes holds it, unless native code has let it go."""
    computing = code_on_cpus(behaviour, program)
    holder = computing.holder if computing else code.holder
    return Code(code.waits, holder, known_as=RuntimeWork.INTERPRETER_LOCK)


def stack_during(behaviour: Behaviour, rows: np.ndarray) -> Typical:
    """Where these requests' critical paths mostly are."""
    if not behaviour.trace.stacks:
        return Typical()
    segments = behaviour.sample_paths(rows).segments
    segments = segments[segments["span"] != NULL]
    return _typical(
        behaviour.trace, weigh_spans(behaviour.trace, segments["span"], segments["start"], segments["end"])
    )


def stack_of_calls(trace: Trace, calls: np.ndarray) -> Typical:
    """Where these are mostly made. They are rows with a thread, a start and an end: calls or messages."""
    if not trace.stacks:
        return Typical()
    calls = _some(calls)
    return _typical_as_sampled(
        trace, sites_of_calls(trace, calls["thread"], calls["start"], calls["end"]), np.ones(len(calls))
    )


def stack_of_round_trips(behaviour: Behaviour, trips: np.ndarray) -> Typical:
    """Where the query is sent; or else, outside an event loop, where its response is awaited."""
    trace, trips = behaviour.trace, _some(trips)
    if not trace.stacks or not len(trace.calls.rows):
        return Typical()
    sends = trace.calls.rows[trace.calls.latest(trips["thread"], trips["start"])]
    sent_from = sites_of_calls(trace, trips["thread"], sends["start"], sends["end"])
    awaited_in = sites_of_calls(trace, trips["thread"], trips["start"], trips["end"])
    awaited_in[behaviour.service.loops.runs_loop[trips["thread"]]] = NULL
    is_better = (sent_from == NULL) | (trace.stacks.in_script[awaited_in] > trace.stacks.in_script[sent_from])
    return _typical_as_sampled(trace, np.where(is_better, awaited_in, sent_from), np.ones(len(trips)))


def stack_of_allocations(trace: Trace, blocks: np.ndarray) -> Typical:
    if not trace.stacks:
        return Typical()
    taken, blocks = trace.stacks.at_allocations, _some(blocks)
    _, rows = taken_within(taken, blocks["thread"], blocks["start"], blocks["start"] + 1)
    return typical_stack(trace, taken.rows["call_site"][rows], np.ones(len(rows)))


def _quoted(place: CodePlace) -> str:
    name = f"`{printable(place.function).replace('`', '')}`"
    return (
        f"{name} ({printable(place.source)})" if place.source and place.source not in place.function else name
    )


def _without_shared_frames(places: Sequence[CodePlace], other: Sequence[CodePlace]) -> Sequence[CodePlace]:
    """Without the innermost frames that both stacks have, such as the lock's own functions."""
    pairs = enumerate(zip(places, other, strict=False))
    shared = next((at for at, (one, its) in pairs if one.function != its.function), 0)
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
    if is_event_loop and (entry := _entry(holder)) and _is_script(entry, ".py"):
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
