"""The program's messages with their sizes, and TCP's retransmissions."""

import math

from bperf_gui.gui.model.describe import Facts, describe_message, descriptor_name, exact_time
from bperf_gui.gui.timeline.bar_styles import ORANGE, VERMILION
from bperf_gui.gui.timeline.charts import CountChart, Scale, ScatterChart, Series
from bperf_gui.support.units import size
from bperf_gui.tables.kinds import Kind, Op


class MessagesTrack(ScatterChart):
    name, title, caption = "messages", "Messages", "size"

    def why_empty(self) -> str:
        data = self.scene.data
        if len(data.sent) or len(data.received):
            return ""
        if data.trace.records(Op.SEND, Op.RECEIVE, Op.WRITE, Op.READ, Kind.SOCKET_SEND):
            return "None: the program sent and received nothing on a socket"
        return "Not recorded: the trace has no system calls that send or receive"

    def series(self) -> list[Series]:
        data = self.scene.data
        return [
            Series("sent", data.sent, self.scene.theme.colours.accent, self._describe),
            Series("received", data.received, ORANGE, self._describe),
        ]

    def scale(self) -> Scale:
        largest = max(self.scene.data.sent.values.highest, self.scene.data.received.values.highest, 10)
        return Scale(1, 10 ** math.ceil(math.log10(largest)), size, is_logarithmic=True)

    def note(self) -> str:
        data = self.scene.data
        return f"{self.in_view(data.sent)} sent, {self.in_view(data.received)} received in view"

    def _describe(self, row: int) -> Facts:
        return describe_message(self.scene.data.trace, self.scene.data.trace.messages[row])


class RetransmissionsTrack(CountChart):
    name, title, caption = "retransmissions", "Retransmissions", "segments"

    def why_empty(self) -> str:
        if len(self.scene.data.retransmissions):
            return ""
        if self.scene.data.trace.records(Kind.RETRANSMIT):
            return "None: TCP sent no segment again"
        return "Not recorded: the trace has no tcp_retransmit_skb events"

    def series(self) -> list[Series]:
        return [Series("sent again", self.scene.data.retransmissions, VERMILION, self._describe)]

    def _describe(self, row: int) -> Facts:
        trace = self.scene.data.trace
        event = trace.retransmissions[row]
        return [
            ("On", descriptor_name(trace, int(event["descriptor"]))),
            ("Time", exact_time(trace, event["time"])),
        ]
