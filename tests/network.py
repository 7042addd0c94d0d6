"""TCP for the simulator, as perf and ftrace show it, and servers that use it. Times are microseconds."""

import itertools
from collections import deque

from tests.builder import NET_RX

SERVER_PORT = 80
_ports = itertools.cycle(range(40000, 60000))


class Socket:
    """One end of a connection that is older than the trace."""

    def __init__(self, machine, address, port):
        self.machine, self.address, self.port = machine, address, port
        self.fd, self.peer, self.unread, self.reader, self.on_data = None, None, deque(), None, None
        self.sent = 0

    def probe(self, cpu, size):
        ends = {"src": f"{self.address}:{self.port}", "dest": f"{self.peer.address}:{self.peer.port}"}
        self.machine.recording.event(
            self.machine.now, cpu, "tcp_probe", **ends, data_len=size, snd_nxt=self.sent
        )

    def deliver(self, size, cpu=0, packet=None):
        if self.on_data:  # on another machine
            return self.on_data()
        log, now = self.machine.recording, lambda: self.machine.now
        self.unread.append(size)
        log.event(now(), cpu, "irq_softirq_entry", vec=NET_RX)
        for _ in range(2 if packet else 0):  # A bridge takes it in twice.
            log.event(now(), cpu, "net_if_receive_skb", skbaddr=packet, len=size)
        self.probe(cpu, size)
        if (reader := self.reader) and reader.asleep:
            reader.asleep = False
            log.wake(now(), cpu, reader.tid)
            self.machine.make_runnable(reader)
        return log.event(now(), cpu, "irq_softirq_exit", vec=NET_RX)

    def send(self, thread, size=100):
        thread.log.enter(*thread.here, "sendto", fd=self.fd, buff=1, len=size)
        self.sent += size
        self.peer.deliver(size, thread.cpu)
        yield 2
        thread.log.leave(*thread.here, "sendto", size)

    def receive(self, thread):
        thread.log.enter(*thread.here, "recvfrom", fd=self.fd)
        self.reader = thread
        while not self.unread:
            thread.asleep = True
            yield None
        ends = {
            "sport": self.port,
            "dport": self.peer.port,
            "saddr_v6": self.address,
            "daddr_v6": self.peer.address,
        }
        thread.log.event(*thread.here, "tcp_rcv_space_adjust", **ends)
        thread.log.leave(*thread.here, "recvfrom", self.unread.popleft())


def connection(machine, port, address="127.0.0.1"):
    """The client's end and the server's."""
    client, server = Socket(machine, address, next(_ports)), Socket(machine, "127.0.0.1", port)
    client.peer, server.peer = server, client
    client.fd, server.fd = client.port - 30000, client.port - 10000
    return client, server


def remote_clients(machine, load, rounds, think=200):
    """The server's ends. Each client asks again when it has its answer, and logs its latency."""
    servers, machine.latencies = [], []
    for number in range(load):
        client, server = connection(machine, SERVER_PORT, "192.0.2.7")
        left = iter(range(rounds - 1))

        def ask(server=server):
            server.asked = machine.now
            server.deliver(50)

        def answered(server=server, left=left, ask=ask):
            machine.latencies.append(machine.now - server.asked)
            if next(left, None) is not None:
                machine.later(think, ask)

        client.on_data = answered
        machine.later(1000 + 50 * number, ask)
        servers.append(server)
    return servers


def thread_for_each(machine, sockets, handle, name="server", pid=100):
    def serving(socket):
        def body(thread):
            while True:
                yield from socket.receive(thread)
                yield from handle(thread, socket)
                yield from socket.send(thread)

        return body

    for socket in sockets:
        machine.start(serving(socket), name, pid)


def event_loop(machine, sockets, handle, name="server", pid=100):
    """`handle(thread, socket)` runs after each read."""

    def body(thread):
        for socket in sockets:
            socket.reader = thread
        while True:
            thread.log.enter(*thread.here, "epoll_wait", epfd=5)
            while not (ready := [socket for socket in sockets if socket.unread]):
                thread.asleep = True
                yield None
            thread.log.leave(*thread.here, "epoll_wait", len(ready))
            for socket in ready:
                yield from socket.receive(thread)
                yield from handle(thread, socket)

    machine.start(body, name, pid)


def proxy(machine, clients, upstreams, name="proxy", pid=900):
    """It queues a question while every upstream connection is in use."""
    free, waiting, client_of = deque(upstreams), deque(), {}

    def handle(thread, socket):
        answered = client_of.pop(socket, None)
        (free if answered else waiting).append(socket)
        if free and waiting:
            client_of[upstream := free.popleft()] = waiting.popleft()
            yield from upstream.send(thread)
        if answered:
            yield from answered.send(thread)

    event_loop(machine, [*clients, *upstreams], handle, name, pid)
