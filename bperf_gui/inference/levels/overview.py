"""What the overview needs of each trace, beyond the indicators' measures."""

import dataclasses

from bperf_gui.behaviour.names.figures import name_figures
from bperf_gui.behaviour.names.gaps import name_warnings
from bperf_gui.behaviour.projections.machine import loaded_range
from bperf_gui.behaviour.projections.wait_for import wait_for_graph
from bperf_gui.inference.levels.level import Run
from bperf_gui.inference.measures.incidents import find_incidents
from bperf_gui.inference.measures.observation import Observation


def with_overview(run: Run, seen: Observation) -> Run:
    behaviour = seen.behaviour
    needs_graph = "schedule" in run.recorded and not (run.requests and "calls" in run.recorded)
    return dataclasses.replace(
        run,
        names=name_figures(behaviour),
        warnings=[*run.warnings, *name_warnings(behaviour)],
        incidents=find_incidents(seen),
        wait_for=wait_for_graph(behaviour.service, *loaded_range(behaviour)) if needs_graph else None,
    )
