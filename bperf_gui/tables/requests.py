"""The tables of requests. A request lives from the arrival of its first byte to the departure of its last."""

from enum import IntEnum

from bperf_gui.tables.schema import declare, flag, instant, one_of, quantity, raw, row_of, text


class Opening(IntEnum):
    """What a thread reads when it takes a request up."""

    NOTHING = 0
    QUESTION = 1  # from the request's client
    ANSWER = 2  # from a back end
    TASK = 3  # a helper takes it from its pool's queue
    RESULT = 4  # a helper that works on many at once is done with it


class Role(IntEnum):
    """What an exchange is to the load."""

    LOAD = 0
    BEHIND = 1  # another program, or another port, serves it
    GREETING = 2  # a handshake or a login, with which a long-lived connection begins
    PROBE = 3  # a health check
    STREAM = 4
    LONG_POLL = 5
    INSEPARABLE = 6  # its connection carries several requests at once, and nothing tells them apart
    UNLISTED = 7  # the others on its shared connection have their bounds from a log, which lacks it


class Evidence(IntEnum):
    """Why a message is taken to be part of a request."""

    RULE = 0  # it is on the request's connection, between the rule's start and end
    TURNS = 1  # question and answer take turns on the connection
    THREAD = 2  # its thread serves the request
    WAY_BACK = 3  # the back end's answer is followed by the request's
    ORDER = 4  # only the order of an event loop's calls says so
    CLIENTS_LOG = 5  # the load tester's log has a request with these bounds
    CALLER = 6  # the tier in front makes a call with this question and this answer
    FRAMES = 7  # the frames of HTTP/2 have a stream with these bounds


class MessagePart(IntEnum):
    """What a message is to its request."""

    QUESTION = 0
    ANSWER = 1
    CALL = 2  # to a back end
    REPLY = 3  # from it


class Stage(IntEnum):
    IN_SOCKET = 0  # its data has come, and the thread that will read it is busy
    HANDED_OVER = 1  # the thread that will go on with it is busy
    WAKE_UP = 2  # that thread is free, and on its way
    SERVED = 3
    PARKED = 4  # no thread has it: it awaits a back end, or something inside the program
    AWAITING_CLIENT = 5
    SENDING = 6  # its answer is written, and has not left yet
    TURNED_AWAY = 7  # the listener's queue was full, and its client tries again


QUEUE_STAGES = Stage.IN_SOCKET.value, Stage.HANDED_OVER.value


class PathState(IntEnum):
    RUNNING = 0
    PREEMPTED = 1
    INTERRUPTED = 2
    TIMER = 3
    NETWORK = 4
    BLOCK_DEVICE = 5
    BLOCKED = 6  # the cause is not in the trace
    UNKNOWN = 7  # events were lost

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


_START, _END = instant("When it begins"), instant("When it ends")

REQUEST = declare(
    "requests",
    "Each request: first those of the program under study, then those of the tiers behind it.",
    start=instant("When the program begins it, by the request rule"),
    end=instant("When the program ends it"),
    arrived=instant("When the first byte of its question reached the machine", nullable=True),
    answered=instant("When the last byte of its answer left", nullable=True),
    handover=instant("When the thread that ends it took it on"),
    running=quantity("i8", "The serving thread's time on a CPU, from start to end", "ns"),
    preempted=quantity("i8", "Its time in the run queue", "ns"),
    blocked=quantity("i8", "Its time asleep", "ns"),
    unknown=quantity("i8", "The rest, of which events are missing", "ns"),
    lock_wait=quantity("i8", "The part of blocked that is spent on locks", "ns", nullable=True),
    allocations=quantity("i8", "Its calls of malloc and the like", nullable=True),
    bytes_allocated=quantity("i8", "What they asked for", "bytes", nullable=True),
    sends=quantity("i8", "Its sends, on any socket", nullable=True),
    bytes_sent=quantity("i8", "What they sent", "bytes", nullable=True),
    id=quantity("i4", "Its number within its tier, from 1, in order of start"),
    starter=row_of("threads", "The thread that begins it"),
    thread=row_of("threads", "The thread that ends it"),
    descriptor=row_of("descriptors", "Its connection"),
    question=row_of("messages", "The first receive of its question"),
    answer=row_of("messages", "The last send of its answer"),
    caller=row_of("requests", "The request of the tier in front for which it is made"),
    role=one_of(Role, "What it is to the load"),
    evidence=one_of(Evidence, "What its bounds rest on"),
)

ATTRIBUTION = declare(
    "attributions",
    "Which request each message belongs to, and why. A message that belongs to none has no row.",
    message=row_of("messages", "The message"),
    request=row_of("requests", "Its request"),
    part=one_of(MessagePart, "What it is to that"),
    evidence=one_of(Evidence, "What says so"),
)

ROUND_TRIP = declare(
    "round_trips",
    "Each question that a server asks a back end, with its answer.",
    start=instant("The question's last send"),
    arrived=instant("When the answer's last part came; where that is not known, when it was read"),
    end=instant("When it was read"),
    connected=instant("When its connection began to be made, if it is the first on that", nullable=True),
    closed=instant(
        "Where the caller reads until the back end closes the connection: when that did", nullable=True
    ),
    descriptor=row_of("descriptors", "The connection"),
    thread=row_of("threads", "The thread that asks"),
    request=row_of("requests", "The request for which it is asked"),
    callee=row_of("requests", "The request that it is in the back end"),
    guessed=flag("Only the order of the calls says for which request it is"),
    overlaps=flag("Its connection carries the calls of several requests at once"),
)

ASSIGNMENT = declare(
    "assignments",
    "A stretch of time in which a thread serves one request.",
    start=_START,
    end=_END,
    ready=instant("When the data that it begins with came", nullable=True),
    thread=row_of("threads", "The thread"),
    request=row_of("requests", "The request"),
    opening=one_of(Opening, "What that data is"),
)

STAGE = declare(
    "stages",
    "Where a request is. Its stages have no gap and no overlap.",
    start=_START,
    end=_END,
    request=row_of("requests", "The request"),
    thread=row_of("threads", "The thread that has it or that it waits for; else the last that had it"),
    kind=one_of(Stage, "Which stage"),
)

RESOURCE = declare(
    "resources",
    "What a request can spend its time on.",
    address=raw("A futex's address"),
    kind=text("Its kind, as in the JSON: `running`, `cpu`, `futex`, `file-lock`, `lock`, `thread` and so on"),
    process=text("The program that it lies in, or that waits for it"),
    container=text("That program's container"),
    name=text("Its name, as in the JSON"),
    description=text("What a request does while it spends time on it"),
)

SEGMENT = declare(
    "segments",
    "A piece of a request's critical path. Its segments have no gap and no overlap.",
    start=_START,
    end=_END,
    span=row_of("spans", "The span that the path is in", "i8"),
    request=row_of("requests", "The request whose path it is"),
    tier_request=row_of("requests", "That request, or the one in a tier behind it that it waits for"),
    thread=row_of("threads", "The thread that the path is in"),
    resource=row_of("resources", "What the request itself spends this time on"),
    behind=row_of("resources", "Where it queues: what the holder spends this time on"),
    activity=row_of("resources", "What the last thread in the chain of holders does"),
    link=row_of("links", "The innermost wait that the path followed to get here"),
    state=one_of(PathState, "The state of the thread that the path is in"),
)

LINK = declare(
    "links",
    "A wait at which a critical path goes on in a holder, a helper or another tier.",
    span=row_of("spans", "The waiter's span; null for a request that no thread has", "i8"),
    parent=row_of("links", "The wait that the path had followed before"),
    thread=row_of("threads", "The waiter"),
    request=row_of("requests", "The request that waits, where it is known"),
    resource=row_of("resources", "What it queues for; null for a call or a join"),
    park=row_of("goroutine_events", "Where the waiter is a goroutine: the event at which it parked"),
)

COUNTER = declare(
    "counters",
    "Each assumption about the program and the trace, and how often it failed.",
    count=quantity("i8", "How often it failed"),
    total=quantity("i8", "Of how many"),
    name=text("The counter's name"),
    severity=text("`info`, `warning` or `error`"),
    about=text("What it counts"),
    raised=flag("It failed so often that the figures and verdicts which rest on it are withheld"),
)
