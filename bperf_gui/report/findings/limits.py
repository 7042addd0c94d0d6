"""What to say of the resource that limits a service, and what to do about it."""

from bperf_gui.behaviour.waits.resources import LOCKS, Resource, ResourceKind
from bperf_gui.inference.blame.assessment import Assessment
from bperf_gui.inference.blame.checks import neighbours
from bperf_gui.inference.blame.queues import Queue, queues_of
from bperf_gui.inference.findings.wording import holder_activity, listed, of_host
from bperf_gui.inference.levels.level import Run
from bperf_gui.report.findings.code import runtime_remedy
from bperf_gui.support.units import milliseconds, number, percent, plural

_REMEDIES = {
    ResourceKind.QUOTA: (
        "Raise the control group's CPU limit (`cpu.max`, Docker's `--cpus`, Kubernetes' `limits.cpu`), or do "
        "less work for each request. More workers will not help, as they share the quota."
    ),
    ResourceKind.RUNTIME: (
        "The kernel cannot see further. For Go, `bperf record --stacks` names the wait. Else look for a lock "
        "or a semaphore with the runtime's own tool, or for a limit on the tasks that run at once."
    ),
    ResourceKind.MEMORY: (
        "Raise the control group's memory limit (`memory.max`, Docker's `--memory`, Kubernetes' "
        "`limits.memory`) until the files in use fit in, or give the machine more. More workers will not "
        "help."
    ),
    ResourceKind.COLLECTOR: (
        "Give the heap more room (`-Xmx`), keep less in it, or allocate less for each request. The runtime's "
        "log of collections (`-Xlog:gc`) says which. More workers will not help, as a pause stops them all."
    ),
    ResourceKind.DISK: (
        "Write less often, commit several requests in one sync, cache reads, or use a faster device."
    ),
    ResourceKind.LINK: (
        "Send fewer bytes (compress them, or cache them nearer to the receiver), or use a faster link. More "
        "workers will not help."
    ),
    ResourceKind.NETWORK: (
        "The queue is in the peer, so trace that next. Or cache its responses, and call it less often."
    ),
    ResourceKind.BACKLOG: (
        "Raise the backlog that the program passes to `listen`, and `net.core.somaxconn` if that is lower. "
        "Or have the clients keep their connections."
    ),
}
_PARTS_OF_A_HOLD = {
    ResourceKind.TIMER: "the sleep",
    ResourceKind.DISK: "the disk I/O",
    ResourceKind.NETWORK: "the remote call",
    ResourceKind.LINK: "the sending",
    ResourceKind.CLIENT: "the wait for the client",
}
_AMONG_GOROUTINES = (
    "Let more requests past that line at once: start more worker goroutines, raise the limit, or split the "
    "lock. Or shorten the work that they wait for."
)
_INTERPRETER_LOCK = (
    "Threads of one interpreter cannot compute at the same time. Run more worker processes, up to one for "
    "each CPU, or move the computation into native code that releases the lock. More threads will not help."
)
_USERS_NAMED, _LEAST_USE_NAMED = 3, 0.1


def with_container(program: str, run: Run) -> str:
    """Such as `postgres (container db)`."""
    home = run.programs.get(program)
    return f"{home.name} (container {home.container})" if home and home.container else program


def _actor(resource: Resource, queue: Queue) -> Resource:
    """During a transaction it is the client that decides how long the hold is."""
    client = queue.transaction and queue.transaction.client
    return resource._replace(process=client) if client else resource


def holder_shares(resource: Resource, queue: Queue) -> dict[str, float]:
    shares: dict[str, float] = {}
    actor = (
        resource._replace(process=resource.name)
        if resource.kind == ResourceKind.PIPE
        else _actor(resource, queue)
    )
    for doing, part in queue.holder.items():
        words = holder_activity(doing, actor)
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
    if doing and doing.name and doing.kind in (ResourceKind.LINK, ResourceKind.NETWORK):
        return f"the call to {doing.name}"
    if _computes(resource, queue):
        return "the computation"
    return _PARTS_OF_A_HOLD.get(doing.kind, "slow work") if doing else "slow work"


def _workers(resource: Resource, queue: Queue) -> str:
    """What one thread of a pool is called."""
    if queue.helps:
        return "helper thread" if queue.helps == resource.process else "consumer"
    return "worker"


def short_name(resource: Resource, queue: Queue, lanes: int, described: str) -> str:
    """For a headline. `described` is the resource in words, without its program."""
    if queue.is_interpreter_lock:
        return "the interpreter's lock"
    if pool := queue.code and queue.code.pool:
        return f"{pool.name}'s pool"
    if resource.kind == ResourceKind.RUNTIME and queue.code and queue.code.in_goroutines:
        return "a wait for other goroutines"
    if resource.kind == ResourceKind.THREAD and not resource.name:
        if queue.is_event_loop:
            return "the event loop" if lanes == 1 else "the event loops"
        if lanes == 1:
            return f"the only {_workers(resource, queue)}"
        return f"the {_workers(resource, queue)}s" if queue.helps else "the worker pool"
    return "a pool or semaphore" if resource.kind == ResourceKind.LOCK and lanes > 1 else described


def queue_phrase(resource: Resource, queue: Queue, lanes: int, described: str, where: str) -> str:
    """Completes "Requests queue …". `where` names the program, or is empty."""
    at_a_time = f"{'one' if lanes == 1 else lanes} at a time"
    lock = "one lock" if lanes == 1 else "a pool or semaphore"
    if queue.is_interpreter_lock:
        each = at_a_time if lanes == 1 else f"one at a time in each of {lanes} processes"
        which = f" ({described})" if resource.kind == ResourceKind.FUTEX else ""
        return f"for the interpreter's global lock{where}{which}, {each}"
    if pool := queue.code and queue.code.pool:
        return f"for {pool.name}'s pool of {plural(lanes, 'connection')}{where}"
    match resource.kind:
        case ResourceKind.FUTEX:
            return f"for {lock}{where} ({described}), {at_a_time}"
        case ResourceKind.RUNTIME if queue.code and queue.code.in_goroutines:
            return f"behind other goroutines{where}, {at_a_time}"
        case ResourceKind.LOCK:
            return f"for {lock}{where}, {at_a_time}"
        case ResourceKind.THREAD if not resource.name:
            return _pool_phrase(resource, queue, lanes, where)
        case ResourceKind.CONNECTIONS:
            count = "the only connection" if lanes == 1 else f"the {lanes} connections"
            return f"{where.strip() or 'inside the program'} for {count} to {resource.name or 'a back end'}"
        case ResourceKind.CPU:
            return f"for {'the one CPU' if lanes == 1 else 'the ' + plural(lanes, 'CPU')}{of_host(resource)}"
        case ResourceKind.QUOTA:
            return f"for the CPU quota{where or ' of the control group'}, while CPUs are idle"
        case ResourceKind.MEMORY:
            return f"for memory{where}: it has to free pages all the time, and reads them from the disk again"
        case ResourceKind.COLLECTOR:
            return f"behind the garbage collector{where}, whose pauses stop every thread"
        case ResourceKind.BACKLOG:
            return (
                f"for a place in the listen backlog{where}: it is full, so connections are dropped and tried "
                "again"
            )
        case ResourceKind.LINK if where:
            return (
                f"for the link from{where.removeprefix(' in')} to {resource.name or 'its clients'}, which is "
                "full"
            )
        case ResourceKind.LINK | ResourceKind.PIPE:
            return f"for {described}{where}, which is full"
    return f"for {described}{where}, {at_a_time}"


def _pool_phrase(resource: Resource, queue: Queue, lanes: int, where: str) -> str:
    if queue.is_event_loop:
        loops = "the one thread of the event loop" if lanes == 1 else f"{lanes} event loops"
        return f"in their sockets for {loops}{where}"
    worker = _workers(resource, queue)
    broker = f", behind the broker {queue.helps}" if worker == "consumer" else ""
    return f"for {f'the only {worker}' if lanes == 1 else f'a pool of {lanes} {worker}s'}{where}{broker}"


def use_sentence(assessment: Assessment, resource: Resource) -> str:
    """What fills it. It may be empty."""
    queue, top = assessment.queues[resource], assessment.top
    doing = next(iter(holder_shares(resource, queue)), None)
    if resource.kind == ResourceKind.CPU:
        return cpu_sentence(assessment, resource)
    if resource.kind == ResourceKind.QUOTA and assessment.has_requests:
        used = top.throughput * top.time_ms.get(Resource(ResourceKind.RUNNING, resource.process), 0) / 1e3
        return (
            f"Its requests get {number(used)} of a CPU, and it is throttled {percent(queue.fullness)} of "
            "the time."
        )
    if resource.kind == ResourceKind.COLLECTOR:
        return f"They take {percent(queue.fullness)} of the time."
    if resource.kind == ResourceKind.LINK and not resource.name and resource.process == top.main.process:
        return f"It carries {number(queues_of(top.main).answered_bytes_per_s * 8 / 1e6)} Mbit/s of answers."
    if resource.kind == ResourceKind.PIPE and doing:
        return f"Meanwhile {resource.name or 'its reader'} is mostly {doing}."
    if not doing or not queue.hold_ms:
        return ""
    hold = milliseconds(queue.hold_ms)
    if queue.transaction:
        client = queue.transaction.client
        meanwhile = (
            f"while its client {with_container(client, top.main)} is mostly {doing}"
            if client
            else "awaiting its client"
        )
        return (
            f"A transaction holds it for {hold}, and is idle for {percent(queue.transaction.idle_share)} of "
            f"that, {meanwhile}."
        )
    if resource.kind in LOCKS and queue.code and queue.code.pool:
        return f"A request keeps one for {hold}, mostly {doing}."
    if resource.kind in LOCKS:
        return f"A request holds it for {hold}, mostly {doing}."
    if resource.kind == ResourceKind.CONNECTIONS:
        return f"Each request keeps one for {hold}."
    return f"Each request keeps a thread for {hold}, mostly {doing}."


def _hogs(assessment: Assessment, resource: Resource) -> dict[str, float]:
    """The neighbours that are worth naming, each with its share of the CPU time."""
    run = assessment.top.main
    if resource.name or not run.machine:
        return {}
    shares = {name: cpus / (run.machine.use * run.machine.cpus) for name, cpus in neighbours(run).items()}
    return {name: share for name, share in shares.items() if share >= _LEAST_USE_NAMED}


def cpu_sentence(assessment: Assessment, resource: Resource) -> str:
    run, generator = assessment.top.main, queues_of(assessment.top.main).generator
    one = (assessment.queues[resource].lanes or 1) == 1
    busy = f"{'It is' if one else 'They are'} {percent(assessment.use(resource) or 0)} busy"
    if resource.name or not run.machine:
        return f"{busy}, mostly with {assessment.program_of(resource)}."
    used, others = run.machine.use * run.machine.cpus, neighbours(run)

    def user(name: str, cpus: float) -> str:
        words = f"{percent(min(cpus / used, 1))} is {with_container(name, run) or 'unnamed threads'}"
        if generator and name == generator.program:
            return f"{words}, the load generator"
        return f"{words}, which serves none of these requests" if name in others else words

    users = [
        user(cpu_user.process, cpu_user.cpus)
        for cpu_user in run.machine.users[:_USERS_NAMED]
        if cpu_user.cpus >= _LEAST_USE_NAMED * used
    ]
    return f"{busy}; of that, {'; '.join(users)}." if users else f"{busy}."


def _cpu_remedy(assessment: Assessment, resource: Resource) -> str:
    hogs = _hogs(assessment, resource)
    move = (
        f"Move {listed(list(hogs))} to another machine or time, or hold it back with a CPU limit or a lower "
        "`cpu.weight`."
    )
    less = (
        f"Compute less for each request in {assessment.program_of(resource) or 'the program'}, or add CPUs."
    )
    steps = [move, less] if sum(hogs.values()) > 0.5 else [less, move] if hogs else [less]
    return " ".join([*steps, "More workers will not help."])


def _lock_remedy(resource: Resource, queue: Queue, lanes: int) -> str:
    if queue.is_interpreter_lock:
        return _INTERPRETER_LOCK
    part = _longest_part(_actor(resource, queue), queue)
    if queue.transaction and lanes == 1:
        client = (
            f"In {queue.transaction.client}, move {part}"
            if queue.transaction.client
            else "Move the client's own work"
        )
        return (
            f"{client} out of the transaction: before it takes the lock, or after it commits. A larger pool "
            "will not help."
        )
    shorten = f"Hold it for less time: move {part} outside it"
    if lanes > 1:
        return f"Make the pool or semaphore larger than {lanes}. {shorten}, if that is not what it guards."
    if resource.kind == ResourceKind.FILE_LOCK:
        return f"{shorten} (in a database, outside the transaction). Or give each writer a file of its own."
    return f"{shorten} (in a database, outside the transaction). Or split what it guards, by key or by row."


def _pool_remedy(resource: Resource, queue: Queue) -> str:
    doing, computes = next(iter(holder_shares(resource, queue)), None), _computes(resource, queue)
    workers = f"{_workers(resource, queue)}s"
    if queue.is_event_loop and computes:
        return "Move the computation off the event loop, to worker threads, or run a process for each CPU."
    if queue.is_event_loop:
        return "Do not block the event loop: make the call asynchronous, or move it to a worker thread."
    if computes:
        return f"Add {workers}, up to one for each CPU, or compute less for each request."
    how = (
        " (in Node, `UV_THREADPOOL_SIZE`, of which name look-ups get half)"
        if queue.helps == resource.process == "node"
        else ""
    )
    return (
        f"Add {workers}{how}: they are mostly {doing or 'waiting'}, and need no CPU for that. Or shorten "
        "that wait."
    )


def remedy(assessment: Assessment, resource: Resource) -> str:
    queue, lanes = assessment.queues[resource], assessment.lanes(resource)
    if of_runtime := queue.code and runtime_remedy(queue.code):
        return of_runtime
    if resource.kind == ResourceKind.RUNTIME and queue.code and queue.code.in_goroutines:
        return _AMONG_GOROUTINES
    if resource.kind in _REMEDIES:
        return _REMEDIES[resource.kind]
    if resource.kind == ResourceKind.CPU:
        return _cpu_remedy(assessment, resource)
    if resource.kind == ResourceKind.PIPE:
        return (
            f"Write less to the pipe (for a log, raise its level), or make {resource.name or 'its reader'} "
            "faster. Or write from a thread that may drop lines. More workers will not help."
        )
    if resource.kind == ResourceKind.CONNECTIONS:
        return (
            f"Let {resource.process or 'the program'} have more than {plural(lanes, 'connection')} to "
            f"{resource.name or 'that back end'}: look for the size of its pool, or for a semaphore or lock "
            "around the call. Or keep each for less time."
        )
    return _lock_remedy(resource, queue, lanes) if resource.kind in LOCKS else _pool_remedy(resource, queue)
