"""The name and the status of each request, and of each call that it makes."""

import weakref

import numpy as np

from bperf_gui.behaviour.clients import Clients
from bperf_gui.behaviour.requests.ownership import takes_turns
from bperf_gui.behaviour.service import Service
from bperf_gui.names.file import UNSEEN_PATH, UNSEEN_STATEMENT, Name, Status
from bperf_gui.results.model import status_label
from bperf_gui.state.named_exchanges import by_message, exchanges_of, latest, numbered
from bperf_gui.tables.aliases import RoundTripRows
from bperf_gui.tables.arrays import record
from bperf_gui.tables.schema import MISSING, NULL

CALL = record(start="i8", end="i8", name="i4", status="i4", trip="i4", request="i4")
"""A query, or a call to another service. A pipeline has several in one round trip."""

PASSED_ON = " (passed on)"

_known: "weakref.WeakKeyDictionary[Service, Names]" = weakref.WeakKeyDictionary()


def names_of(service: Service) -> "Names":
    """Made on first use."""
    return _known.get(service) or _known.setdefault(service, Names(service))


class Names:
    """Requests and round trips go by their rows in the service's tables."""

    def __init__(self, service: Service) -> None:
        requests, trips = service.requests, service.round_trips.rows
        self.exchanges = exchanges = exchanges_of(service.trace)
        self.texts, self.statuses = list(exchanges.names), list(exchanges.statuses)
        self.of_requests = np.full(len(requests), NULL, np.int32)
        """By request: its place in `texts`, or NULL."""
        self.status_of_requests = np.full(len(requests), NULL, np.int32)
        """By request: its place in `statuses`. NULL says that it was not seen, and not that it failed."""
        self.of_trips = np.full(len(trips), NULL, np.int32)
        self.calls = np.zeros(0, CALL)
        """In order of time."""
        if len(exchanges.rows) and len(requests):
            self._name_requests(exchanges.rows, service)
            self._name_trips(exchanges.rows, service.trace.messages, trips)
            self._name_by_call(service.front_count)
        if service.clients and service.clients.pairing:
            self._name_by_rows(service.clients)

    def _name_by_rows(self, clients: Clients) -> None:
        """What the messages said stays, unless the load tester's own check failed."""
        assert clients.pairing
        sure = np.flatnonzero(clients.pairing.sure)
        names, codes, failed = (clients.column(name)[sure] for name in ("name", "status", "failed"))
        protocols = {name.text: name for name in self.texts}
        is_inferred = np.array([*(name.text.endswith(PASSED_ON) for name in self.texts), True])
        is_open = is_inferred[self.of_requests[sure]] & np.array([*map(bool, clients.results.names)])[names]
        used, which = np.unique(names[is_open], return_inverse=True)
        texts = [clients.results.names[number] for number in used.tolist()]
        given = numbered(self.texts, [protocols.get(text, Name(text)) for text in texts])
        self.of_requests[sure[is_open]] = given[which]

        is_unseen = self.status_of_requests[sure] == NULL
        is_open = (is_unseen & (codes > 0)) | (failed & ~self.failed[sure])
        used, which = np.unique(2 * codes[is_open].astype(np.int64) + failed[is_open], return_inverse=True)
        statuses = [
            Status(status_label(key // 2), True) if key % 2 else Status(str(key // 2), False)
            for key in used.tolist()
        ]
        self.status_of_requests[sure[is_open]] = numbered(self.statuses, statuses)[which]

    @property
    def failed(self) -> np.ndarray:
        """By request."""
        return self.are_failures(self.status_of_requests)

    def are_failures(self, statuses: np.ndarray) -> np.ndarray:
        return np.array([*(status.failed for status in self.statuses), False])[statuses]

    def spelt(self, numbers: np.ndarray) -> np.ndarray:
        """Places in `texts` as strings, which are empty for NULL."""
        return np.array([*(name.text for name in self.texts), ""], object)[numbers]

    def spelt_statuses(self, numbers: np.ndarray) -> np.ndarray:
        return np.array([*(status.text for status in self.statuses), ""], object)[numbers]

    def text(self, number: int) -> str:
        return "" if number == NULL else self.texts[number].text

    def _name_requests(self, rows: np.ndarray, service: Service) -> None:
        messages, requests = service.trace.messages, service.requests
        # On a shared connection several requests are under way, so the time alone says nothing.
        turns = np.where(takes_turns(requests), requests["descriptor"], NULL)
        owners = by_message(rows["reply"], np.where(turns == NULL, requests["answer"], NULL))
        left = owners == NULL
        owners[left] = by_message(rows["received"][left], np.where(turns == NULL, NULL, requests["question"]))
        for end in "received", "sent":  # A program that is studied as a client sends its questions.
            left = np.flatnonzero((owners == NULL) & (rows[end] != NULL))
            message = messages[rows[end][left]]
            found = latest(turns, requests["start"], message["descriptor"], message["end"])
            owners[left] = np.where(message["start"] <= requests["end"][found], found, NULL)
        chosen = self._weightiest(rows, owners)
        self._set(owners[chosen], rows[chosen])
        # A request that goes by a thread or by the program's own events has no connection.
        if (requests["descriptor"] == NULL).any():
            rows = rows[rows["received"] != NULL]
            readers = service.request_at(*(messages[name][rows["received"]] for name in ("thread", "end")))
            chosen = self._weightiest(rows, np.where(requests["descriptor"][readers] == NULL, readers, NULL))
            self._set(readers[chosen], rows[chosen])

    def _name_by_call(self, front_count: int) -> None:
        """A proxy that ends TLS passes each request on in clear text, in its only call."""
        calls = self.calls[(self.calls["request"] >= 0) & (self.calls["request"] < front_count)]
        is_http = np.array([not (name.is_query or _is_aside(name.text)) for name in self.texts])
        is_only = np.bincount(calls["request"])[calls["request"]] == 1
        calls = calls[is_only & is_http[calls["name"]] & (self.of_requests[calls["request"]] == NULL)]
        if 2 * len(calls) > front_count:
            passed = [name._replace(text=name.text + PASSED_ON) for name in self.texts]
            self.of_requests[calls["request"]] = numbered(self.texts, passed)[calls["name"]]

    def _set(self, requests: np.ndarray, rows: np.ndarray) -> None:
        is_unseen = np.array([name.text in (UNSEEN_PATH, UNSEEN_STATEMENT) for name in self.texts])
        self.of_requests[requests] = np.where(is_unseen[rows["name"]], NULL, rows["name"])
        self.status_of_requests[requests] = rows["status"]

    def _name_trips(self, rows: np.ndarray, messages: np.ndarray, trips: RoundTripRows) -> None:
        rows = rows[rows["sent"] != NULL]
        sends = messages[rows["sent"]]
        owners = latest(trips["descriptor"], -trips["start"], sends["descriptor"], -sends["start"])
        rows, owners = rows[owners != NULL], owners[owners != NULL]
        chosen = self._weightiest(rows, owners)
        self.of_trips[owners[chosen]] = rows["name"][chosen]
        self.calls = calls = np.zeros(len(rows), CALL)
        calls["name"], calls["status"], calls["trip"] = rows["name"], rows["status"], owners
        calls["request"], calls["start"] = trips["request"][owners], trips["start"][owners]
        calls["end"] = trips["arrived"][owners]

    def _weightiest(self, rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Picks one exchange for each owner. A greeting comes last; a failure first, and then the longest."""
        is_aside = np.array([_is_aside(name.text) for name in self.texts])[rows["name"]]
        length = np.where(rows["answered"] == MISSING, 0, rows["answered"] - rows["asked"])
        order = np.lexsort((-length, ~self.are_failures(rows["status"]), is_aside, owners))
        order = order[owners[order] != NULL]
        return order[np.diff(owners[order], prepend=NULL) != 0]


def _is_aside(name: str) -> bool:
    return name.startswith("(") or name.upper().startswith(("BEGIN", "COMMIT", "START ", "MULTI", "EXEC"))
