"""How payloads are printed. Events that the analysis needs are listed; the others' layouts are learnt."""

import functools
import re
from typing import NamedTuple

from bperf_gui.formats import field_names
from bperf_gui.formats.text import matching

MOST_FIELDS = 128


class LayoutStep(NamedTuple):
    field: str | None
    extent: int
    reading: int
    literal: bytes = b""


Layout = tuple[LayoutStep, ...]

_KINDS = {
    "": (matching.DIGITS, matching.DECIMAL),
    "hex": (matching.DIGITS, matching.HEX),
    "result": (matching.DIGITS, matching.RESULT),
    "name": (matching.THREAD_NAME, matching.TEXT),
    "word": (matching.WORD, matching.GUESS),
    "device": (matching.WORD, matching.DEVICE),
    "text": (matching.SHORTEST, matching.TEXT),
    "rest": (matching.REST, matching.TEXT),
    "4": (matching.BYTES_4, matching.LITTLE_ENDIAN),
    "8": (matching.BYTES_8, matching.LITTLE_ENDIAN),
}


def _arguments(kind: str) -> str:
    return ", ".join(f"{{args[{index}]:{kind}}}" for index in range(6))


_PREVIOUS = (
    "prev_comm={prev_comm:name} prev_pid={prev_pid} prev_prio={prev_prio} prev_state={prev_state:word}"
)
_NEXT = "next_comm={next_comm:name} next_pid={next_pid} next_prio={next_prio}"
_WAKE_UP = (
    "comm={comm:name} pid={pid} prio={prio}",
    "{comm:name}:{pid} [{prio}] CPU:{target_cpu}",
    "{comm:name}:{pid} [{prio}] success={success} CPU:{target_cpu}",
    "{comm:name}:{pid} [{prio}]<CANT FIND FIELD success> CPU:{target_cpu}",
    "comm={comm:name} pid={pid}",
)
_CHILD = "child_comm={child_comm:name} child_pid={child_pid}"
_SOFTIRQ = ("vec={vec} [action={action:text}]", "vec={vec}")

# How payloads start: as the kernel prints them, as libtraceevent's plugins do, and as raw fields.
# A line of one of these events that fits none is damaged.
_REQUIRED = {
    "sched_switch": (
        f"{_PREVIOUS} ==> {_NEXT}",
        f"{_PREVIOUS} {_NEXT}",
        "{prev_comm:name}:{prev_pid} [{prev_prio}] {prev_state:word} ==> "
        "{next_comm:name}:{next_pid} [{next_prio}]",
    ),
    "sched_waking": _WAKE_UP,
    "sched_wakeup": _WAKE_UP,
    "sched_wakeup_new": _WAKE_UP,
    "sched_process_fork": (
        f"comm={{parent_comm:name}} pid={{parent_pid}} {_CHILD}",
        f"parent_comm={{parent_comm:name}} parent_pid={{parent_pid}} {_CHILD}",
    ),
    "sched_process_exec": ("filename={filename:text} pid={pid} old_pid={old_pid}",),
    "sched_process_exit": ("comm={comm:name} pid={pid} prio={prio}",),
    "task_newtask": ("pid={pid} comm={comm:name} clone_flags={clone_flags:hex}",),
    "irq_handler_entry": ("irq={irq} name={name:rest}",),
    "softirq_entry": _SOFTIRQ,
    "softirq_exit": _SOFTIRQ,
    "softirq_raise": _SOFTIRQ,
    "sys_enter": (
        f"NR {{id}} ({_arguments('hex')})",
        f"id={{id}} args=ARRAY[{_arguments('8')}]",
        f"id={{id}} args=ARRAY[{_arguments('4')}]",
        "id={id}",
    ),
    "sys_exit": ("NR {id} = {ret:result}", "id={id} ret={ret:result}"),
}
_NAMED_EXIT = ("{ret:result}", "__syscall_nr={} ret={ret:result}", "nr={} ret={ret:result}")

_SECTORS = "{sector} + {nr_sector}"
_REQUEST = tuple(
    f"{{dev:device}} {{rwbs:word}} {{bytes}} ({{cmd:text}}) {_SECTORS}{priority} [{{comm:name}}]"
    for priority in ("", " {ioprio:word}")
)
_COMPLETION = tuple(
    f"{{dev:device}} {{rwbs:word}} ({{cmd:text}}) {_SECTORS}{priority} [{{error}}]"
    for priority in ("", " {ioprio:word}")
)
_BIO = (f"{{dev:device}} {{rwbs:word}} {_SECTORS} [{{comm:name}}]",)
_MESSAGE = ("ip={ip:word} buf={buf:rest}", "{ip:text}: {buf:rest}", "{buf:rest}")

# A line of one of these that fits none is read like an event that is not listed.
_USUAL = {
    "task_rename": (
        "pid={pid} oldcomm={oldcomm:name} newcomm={newcomm:name} oom_score_adj={oom_score_adj}",
        "oldcomm={oldcomm:name} newcomm={newcomm:name} oom_score_adj={oom_score_adj}",
    ),
    **dict.fromkeys(
        ("block_rq_insert", "block_rq_issue", "block_rq_merge", "block_io_start", "block_io_done"), _REQUEST
    ),
    **dict.fromkeys(("block_rq_complete", "block_rq_requeue", "block_rq_error"), _COMPLETION),
    **dict.fromkeys(("block_bio_queue", "block_bio_backmerge", "block_bio_frontmerge", "block_getrq"), _BIO),
    "block_bio_complete": (f"{{dev:device}} {{rwbs:word}} {_SECTORS} [{{error}}]",),
    "print": _MESSAGE,
    "tracing_mark_write": ("{buf:rest}",),
    "function": ("{ip:word} <-{parent_ip:word}",),
}

# Hexadecimal, but printed without 0x.
_HEXADECIMAL = {
    *("skbaddr", "skaddr", "hrtimer", "timer", "page", "ptr", "call_site", "work", "uaddr"),
    *("sock_cookie", "sa_handler", "sa_flags", "clone_flags"),
}
_TEXTS = {"name", "filename"}

_FAILED_TO_PARSE = b"[FAILED TO PARSE] "
_PLACEHOLDER = re.compile(r"\{([^:}]*):?(\w*)\}")
_RAW_FIELDS = re.compile(r"(?:\w+=\{[\w:]*\} ?)+")
_QUOTED = rb'"(?:[^"\\]|\\.)*+(?:"|\\?\Z)'
_KEY = re.compile(rb"([A-Za-z_]\w*)=")
_VALUE = re.compile(rb"(?:%s)?.*?(?= [A-Za-z_]\w*=|\Z)" % _QUOTED, re.DOTALL)
_ARGUMENT = re.compile(rb"((?:, )?(?:[\w *]{0,60}[ *])?(\w+): )(?:%s|[^,])*+" % _QUOTED, re.DOTALL)

_START = LayoutStep(None, matching.NOTHING, matching.TEXT)
ANY_TEXT: Layout = (LayoutStep("text", matching.REST, matching.TEXT),)


@functools.cache
def _parsed(template: str) -> Layout:
    first, *parts = _PLACEHOLDER.split(template)
    fields = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    steps = (LayoutStep(field or None, *_KINDS[kind], literal.encode()) for field, kind, literal in fields)
    return _START._replace(literal=first.encode()), *steps


def _followed_by(layout: Layout, literal: bytes) -> Layout:
    return *layout[:-1], layout[-1]._replace(literal=layout[-1].literal + literal)


@functools.cache
def _required(event: str) -> tuple[str, ...]:
    templates = _NAMED_EXIT if event.startswith("sys_exit_") else _REQUIRED.get(event, ())
    return *templates, *(
        _with_both_bases(template) for template in templates if _RAW_FIELDS.fullmatch(template)
    )


def _with_both_bases(template: str) -> str:
    """ftrace's option `fields` prints an integer as `0x35f (863)`."""
    return re.sub(
        r"\{(\w*)(:word|:hex|:result)?\}", lambda found: f"{{:hex}} ({{{found[1]}:result}})", template
    )


def is_free_form(event: str) -> bool:
    """Whether any payload will do for this event, whose name has no `system:` in front."""
    return not _required(event)


def known_starts(event: str, payload: bytes) -> list[Layout]:
    """What this payload may start with, the most telling first."""
    prefix = _FAILED_TO_PARSE.decode() if payload.startswith(_FAILED_TO_PARSE) else ""
    return [_parsed(prefix + template) for template in _required(event) or _USUAL.get(event, ())]


def continued(event: str, start: Layout, rest: bytes) -> Layout:
    """A known start, and the fields that a kernel has added after it."""
    return _with_pairs(event, _followed_by(start, b" "), rest[1:]) if rest else start


def learnt(event: str, payload: bytes) -> Layout:
    """The layout of `key=value` pairs, or of a system call's `name: value` arguments."""
    if event.startswith("sys_enter_") and _ARGUMENT.match(payload):
        return _with_arguments(payload)
    if event.startswith("sys_enter_") and payload.startswith((b"__syscall_nr=", b"nr=")):
        start, call_number, *arguments = _with_pairs(event, (_START,), payload)
        return start, call_number._replace(field=None), *arguments
    return _with_pairs(event, (_START,), payload) if payload else (_START,)


def _with_arguments(payload: bytes) -> Layout:
    layout: Layout = (_START,)
    at = 0
    while len(layout) <= MOST_FIELDS and (argument := _ARGUMENT.match(payload, at)):
        step = LayoutStep(argument[2].decode(), matching.ARGUMENT, matching.HEX)
        layout, at = (*_followed_by(layout, argument[1]), step), argument.end()
    return layout if at == len(payload) else (*layout, *ANY_TEXT)


def _with_pairs(event: str, layout: Layout, text: bytes) -> Layout:
    at = 0
    while at < len(text) and len(layout) <= MOST_FIELDS:
        gap = b" " if at else b""
        key = _KEY.match(text, at + len(gap))
        if key:
            layout, step, at = _followed_by(layout, gap + key[0]), _pair(event, key[1].decode()), key.end()
        else:
            step = LayoutStep("text", matching.BEFORE_ANY_KEY, matching.TEXT)
        at = _name_end(text, at) if step.extent == matching.THREAD_NAME else _value_end(text, at)
        layout += (
            step._replace(field=field_names.unused(step.field or "", {step.field for step in layout})),
        )
    return layout


def _value_end(text: bytes, at: int) -> int:
    value = _VALUE.match(text, at)
    return value.end() if value else len(text)


def _name_end(text: bytes, start: int) -> int:
    """A `key=` that occurs again later in the line is part of the thread's name."""
    at = _value_end(text, start)
    while (
        (key := _KEY.match(text, at + 1)) and key.end() - start <= 15 and b" " + key[0] in text[key.end() :]
    ):
        at = _value_end(text, key.end())
    return at


def _pair(event: str, key: str) -> LayoutStep:
    key = field_names.field_of_key(event, key)
    if key.endswith("comm"):
        return LayoutStep(key, matching.THREAD_NAME, matching.TEXT)
    is_text = key in _TEXTS and not event.startswith("sys_enter_")
    reading = matching.TEXT if is_text else matching.HEX if key in _HEXADECIMAL else matching.GUESS
    return LayoutStep(key, matching.TO_NEXT_KEY, reading)
