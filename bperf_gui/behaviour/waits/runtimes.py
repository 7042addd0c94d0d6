"""Waits that are a language runtime's own, and no lock of the program. The runtime's functions tell them."""

import functools
import re
from collections.abc import Iterable
from enum import StrEnum


class RuntimeWork(StrEnum):
    INTERPRETER_LOCK = "the interpreter's global lock"
    COLLECTOR = "the garbage collector"
    SAFEPOINT = "a safepoint of the JVM"
    ALLOCATOR = "the allocator's lock"


_FUNCTIONS = {
    RuntimeWork.INTERPRETER_LOCK: (
        r"take_gil|drop_gil|PyGILState_Ensure|_PyThreadState_Attach",  # CPython
        r"_?PyEval_(RestoreThread|AcquireThread|AcquireLock)",
        r"gvl_acquire\w*|thread_sched_(wait_running_turn|to_running\w*)",  # Ruby
        r"st_masterlock_acquire",  # OCaml
    ),
    RuntimeWork.COLLECTOR: (
        r"VM_\w*(Collect|ParallelGC)\w*::\w+",  # HotSpot
        r"\w*(Collected|Scavenge|Serial)Heap::(mem_allocate|attempt_allocation|do_collection|collect)\w*",
        r"[ZX]PageAllocator::alloc_page_stall|ShenandoahControlThread::handle_alloc_failure",
        r"runtime\.(gcAssistAlloc\w*|gcBgMarkWorker|gcDrain\w*|gcStart|gcMarkTermination|gcstopm)",  # Go
        r"v8::internal::Heap::(CollectGarbage|PerformGarbageCollection)",
        r"gc_collect_main|_?PyGC_Collect\w*",  # CPython
        r"(WKS|SVR)::\w+::(GarbageCollect\w*|WaitUntilGCComplete|garbage_collect|wait_for_gc_done)",  # .NET
        r"garbage_collect\w*",  # Ruby
    ),
    RuntimeWork.SAFEPOINT: (r"SafepointSynchronize::block|SafepointMechanism::process\w*",),
    RuntimeWork.ALLOCATOR: (
        r"_int_(malloc|free)\w*|(__libc_)?(malloc|calloc|realloc|c?free)|arena_get\w*",  # glibc
        r"(je_)?malloc_mutex_lock_slow",
    ),
}


@functools.cache
def _pattern(work: RuntimeWork) -> re.Pattern[str]:
    return re.compile("|".join(_FUNCTIONS[work]))


def runtime_work(functions: Iterable[str]) -> RuntimeWork | None:
    """What the runtime is doing, told from the functions that the program's innermost frame calls."""
    inside = list(functions)
    return next((work for work in _FUNCTIONS if any(_pattern(work).fullmatch(name) for name in inside)), None)
