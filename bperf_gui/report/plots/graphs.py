"""Lays a graph out in columns. Places run from 0 to 1; the painter sizes the nodes by their text."""

from bperf_gui.inference.findings.plots import Graph
from bperf_gui.report.plots.figure import Arrow, Figure, GraphNode, Ink, Key, Look, Shape
from bperf_gui.report.plots.ticks import Axis

_MOST_IN_A_COLUMN, _MOST_COLUMNS = 3, 5


def graph_figure(graph: Graph, ink: Ink) -> Figure:
    columns = _columns(graph)
    placed = {}
    for across, members in enumerate(columns):
        for down, member in enumerate(members):
            node = graph.nodes[member]
            placed[member] = GraphNode(
                Look(ink.alarm, 2) if node.marked else Look(ink.muted, 1),
                ((across + 0.5) / len(columns), 1 - (down + 0.5) / len(members)),
                (1 / len(columns), 1 / len(members)),
                [node.label, *node.lines],
                node.use,
            )
    heaviest = max((edge.weight for edge in graph.edges), default=0) or 1
    pairs = {edge[:2] for edge in graph.edges}
    shapes: list[Shape] = [
        Arrow(
            Look(ink.alarm if _marked(graph, *edge[:2]) else ink.muted, 1 + 2 * edge.weight / heaviest),
            placed[edge.source],
            placed[edge.target],
            edge.label,
            has_return=(edge.target, edge.source) in pairs,
        )
        for edge in graph.edges
    ]
    keys = [Key(graph.edge_label, Look(ink.muted, 1.6))] if graph.edges else []
    keys += [Key(graph.use_label, Look(ink.accent))] * any(node.use is not None for node in graph.nodes)
    keys += [Key(graph.mark_label, Look(ink.alarm, 2))] * any(node.marked for node in graph.nodes)
    return Figure(
        graph.title, Axis("", 0, 1), Axis("", 0, 1), [*placed.values(), *shapes], keys, framed=False
    )


def rows_of(graph: Graph) -> int:
    """How many nodes stand above each other, for the height that it needs."""
    return max(map(len, _columns(graph)), default=1)


def _marked(graph: Graph, *nodes: int) -> bool:
    return all(graph.nodes[node].marked for node in nodes)


def _columns(graph: Graph) -> list[list[int]]:
    """Each node stands to the right of those that lead to it. Of a cycle, the lightest edge leads back."""
    onward: dict[int, set[int]] = {node: set() for node in range(len(graph.nodes))}

    def leads(source: int, target: int) -> bool:
        return source == target or any(leads(node, target) for node in onward[source])

    for edge in sorted(graph.edges, key=lambda edge: -edge.weight):
        if not leads(edge.target, edge.source):
            onward[edge.source].add(edge.target)
    depths = dict.fromkeys(onward, 0)
    for _ in onward:
        for source, targets in onward.items():
            depths |= {target: max(depths[target], depths[source] + 1) for target in targets}
    for source in sorted(onward, key=lambda node: -depths[node]):
        depths[source] = min((depths[target] - 1 for target in onward[source]), default=depths[source])
    columns = []
    for depth in sorted(set(depths.values())):
        members = [node for node in onward if depths[node] == depth]
        columns += [members[at : at + _MOST_IN_A_COLUMN] for at in range(0, len(members), _MOST_IN_A_COLUMN)]
    while len(columns) > _MOST_COLUMNS:
        at = min(range(len(columns) - 1), key=lambda at: len(columns[at] + columns[at + 1]))
        columns[at : at + 2] = [columns[at] + columns[at + 1]]
    return columns
