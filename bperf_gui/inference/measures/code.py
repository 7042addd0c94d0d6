"""Finds the code behind a finding, from the trace's call stacks."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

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
from bperf_gui.behaviour.waits.resources import Resource, ResourceKind
from bperf_gui.behaviour.waits.runtimes import RuntimeWork, runtime_work
from bperf_gui.inference.measures.goroutine_code import goroutine_stacks, waiting_goroutines, why_unprobed
from bperf_gui.state.stacks.model import INTERPRETERS
from bperf_gui.state.trace import Trace
from bperf_gui.symbols.pools import Pool, pool_of
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import State

_INTERPRETER = re.compile(r"_?Py[A-Z_]|rb_|vm_exec")
_RUBY_MUTEX = re.compile(r"rb_mutex_(lock|synchronize)")
_MOST_STRETCHES = 20_000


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
    def is_in_ruby(self) -> bool:
        places = *self.waits.places, *self.holder.places
        return any(INTERPRETERS.get(place.function) == "Ruby" or is_script(place, ".rb") for place in places)

    def is_interpreter_lock(self, looks_like_gil: bool) -> bool:
        """A stripped interpreter does not name its lock, so the guess from the waits holds unless refuted."""
        if self.runtime:
            return self.runtime == RuntimeWork.INTERPRETER_LOCK
        if self.pool or any(_RUBY_MUTEX.fullmatch(place.function) for place in _in_native_code(self.waits)):
            return False
        is_interpreted = any(_INTERPRETER.match(function) for function in self.waits.functions)
        is_interpreted |= any(map(is_script, self.waits.places))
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


def is_script(place: CodePlace, suffixes: str | tuple[str, ...] = (".py", ".rb", ".ru")) -> bool:
    return (place.file or "").endswith(suffixes)


def _in_native_code(stack: Typical) -> Iterator[CodePlace]:
    """The frames that the innermost interpreted function has called."""
    return itertools.takewhile(
        lambda place: place.function not in INTERPRETERS and not is_script(place), stack.places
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
