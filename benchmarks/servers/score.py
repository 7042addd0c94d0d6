"""Scores the servers that `collect.py` has left in a folder: python benchmarks/servers/score.py FOLDER"""

import json
import sys
from pathlib import Path

import bperf_gui


def score(study: Path, known: dict, clients: dict) -> tuple[bool, float]:
    """Whether the verdicts are right, and the latency's largest error."""
    with bperf_gui.analyze(study) as analysis:
        report = analysis.to_dict()
    detected = {one["id"]: one for one in report["indicators"] if one["verdict"] == "detected"}
    blamed = detected.pop("execution-serialization", {"resources": [None]})["resources"][0]
    wanted = known.get("resource")
    right = bool(blamed) and all(blamed[key] in wanted[key] for key in wanted) if wanted else not blamed
    right &= report["process"] == known["process"] and detected.keys() <= set(known.get("either", []))
    errors = [level["latency_ms"] / clients[str(level["load"])]["mean_ms"] - 1 for level in report["levels"]]
    return right, max(errors, key=abs)


def main(folder: Path) -> None:
    expected, clients = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("expected", "clients")
    )
    results = {
        name: score(folder / f"{name}.tar.xz", known, clients[name]) for name, known in expected.items()
    }
    for name, (right, error) in results.items():
        print(f"{'right' if right else 'WRONG'}  {error:+6.1%}  {name}")
    print(f"{sum(right for right, _ in results.values())} of {len(results)} right")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
