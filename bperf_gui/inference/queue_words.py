"""What to say of the resource that limits a service, and what to do about it."""

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.queues import Queue
from bperf_gui.inference.wording import holder_activity, of_host
from bperf_gui.support.units import plural

_REMEDIES = {
    ResourceKind.CPU: (
        "Do less work for each request (cache results, use cheaper code where the flame graph is widest), or "
        "add CPUs. More threads or workers will not help."
    ),
    ResourceKind.QUOTA: (
        "Raise the control group's CPU limit (`cpu.max`, Docker's `--cpus`, Kubernetes' `limits.cpu`), or do "
        "less work for each request. More workers will not help, as they share the quota."
    ),
    ResourceKind.RUNTIME: (
        "The kernel cannot see further. Look for a lock, a semaphore or a limit on connections with the "
        "runtime's own tool: Go's mutex and block profiles, a proxy's statistics (`maxconn`), or the size of "
        "a pool in asynchronous code."
    ),
    ResourceKind.DISK: (
        "Write less often, commit several requests in one sync, cache reads, or use a faster device."
    ),
    ResourceKind.NETWORK: (
        "The queue is in the peer, so trace that next. Or cache its responses, and call it less often."
    ),
}
_PARTS_OF_A_HOLD = {
    ResourceKind.TIMER: "the sleep",
    ResourceKind.DISK: "the disk I/O",
    ResourceKind.NETWORK: "the remote call",
    ResourceKind.CLIENT: "the wait for the client",
}
_INTERPRETER_LOCK = (
    "Threads of one interpreter cannot compute at the same time. Run several worker processes, or move the "
    "computation into native code that releases the lock. More threads will not help."
)


def holder_shares(resource: Resource, queue: Queue) -> dict[str, float]:
    shares: dict[str, float] = {}
    for doing, part in queue.holder.items():
        words = holder_activity(doing, resource)
        shares[words] = shares.get(words, 0) + part
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _computes(resource: Resource, queue: Queue) -> bool:
    own = {doing: part for doing, part in queue.holder.items() if doing.process == resource.process}
    return (
        sum(part for doing, part in own.items() if doing.kind in (ResourceKind.RUNNING, ResourceKind.CPU))
        > 0.5
    )


def _longest_part(resource: Resource, queue: Queue) -> str:
    doing = next(iter(queue.holder), None)
    if doing and doing.process and doing.process != resource.process:
        return f"the call to {doing.process}"
    if _computes(resource, queue):
        return "the computation"
    return _PARTS_OF_A_HOLD.get(doing.kind, "slow work") if doing else "slow work"


def short_name(resource: Resource, queue: Queue, lanes: int, described: str) -> str:
    """For a headline. `described` is the resource in words, without its program."""
    if queue.is_interpreter_lock:
        return "the interpreter's lock"
    if resource.kind == ResourceKind.THREAD and not resource.name:
        if queue.is_event_loop:
            return "the event loop" if lanes == 1 else "the event loops"
        return "the only worker" if lanes == 1 else "the worker pool"
    return "a pool or semaphore" if resource.kind == ResourceKind.LOCK and lanes > 1 else described


def queue_phrase(resource: Resource, queue: Queue, lanes: int, described: str, where: str) -> str:
    """Completes "Requests queue …". `where` names the program, or is empty."""
    at_a_time = f"{'one' if lanes == 1 else lanes} at a time"
    if queue.is_interpreter_lock:
        return f"for the interpreter's global lock{where} ({described}), {at_a_time}"
    if resource.kind == ResourceKind.FUTEX:
        return f"for {'one lock' if lanes == 1 else 'a pool or semaphore'}{where} ({described}), {at_a_time}"
    if resource.kind == ResourceKind.LOCK:
        return f"for {'one lock' if lanes == 1 else 'a pool or semaphore'}{where}, {at_a_time}"
    if resource.kind == ResourceKind.THREAD and not resource.name:
        if queue.is_event_loop:
            loops = "the one thread of the event loop" if lanes == 1 else f"{lanes} event loops"
            return f"in their sockets for {loops}{where}"
        return f"for {'the only worker' if lanes == 1 else f'a pool of {lanes} workers'}{where}"
    if resource.kind == ResourceKind.CPU:
        return f"for {'the one CPU' if lanes == 1 else 'the ' + plural(lanes, 'CPU')}{of_host(resource)}"
    if resource.kind == ResourceKind.QUOTA:
        return f"for the CPU quota of the control group{where}, while CPUs are idle"
    return f"for {described}{where}, {at_a_time}"


def remedy(resource: Resource, queue: Queue, lanes: int) -> str:
    if resource.kind in _REMEDIES:
        return _REMEDIES[resource.kind]
    if queue.is_interpreter_lock:
        return _INTERPRETER_LOCK
    doing = next(iter(holder_shares(resource, queue)), None)
    computes = _computes(resource, queue)
    if resource.kind in LOCKS:
        shorten = f"Hold it for less time: move {_longest_part(resource, queue)} outside it"
        if lanes > 1:
            return (
                f"Make the pool or semaphore larger than {lanes}. {shorten}, if that is not what it guards."
            )
        if resource.kind == ResourceKind.FILE_LOCK:
            return (
                f"{shorten} (in a database, outside the transaction). Or give each writer a file of its own."
            )
        return (
            f"{shorten} (in a database, outside the transaction). Or split what it guards, by key or by row."
        )
    if queue.is_event_loop and computes:
        return "Move the computation off the event loop, to worker threads, or run a process for each CPU."
    if queue.is_event_loop:
        return "Do not block the event loop: make the call asynchronous, or move it to a worker thread."
    if computes:
        return "Add workers, up to one for each CPU, or compute less for each request."
    return f"Add workers: they are mostly {doing or 'waiting'}, so the CPUs have room. Or shorten that wait."
