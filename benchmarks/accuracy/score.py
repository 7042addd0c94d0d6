"""Compares B-Perf's verdicts to what is known of the studies that `job.sh` records.

Usage: python benchmarks/accuracy/score.py FOLDER...
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import bperf_gui

OUTCOMES = ("hit", "missed: cannot tell", "missed: clean bill", "false alarm", "rightly quiet")
SERIAL = "execution-serialization"


def outcome(indicator: str, verdict: str, known: dict[str, Any]) -> str | None:
    """None where the study does not settle what is right."""
    allowed = [one for one in ("detected", "not-detected", "cannot-tell") if indicator in known.get(one, [])]
    if indicator in known.get("either", []) or (len(allowed) > 1 and verdict == "cannot-tell"):
        return None
    if "detected" in allowed:
        return {"detected": "hit", "cannot-tell": OUTCOMES[1], "not-detected": OUTCOMES[2]}[verdict]
    return {"detected": "false alarm", "not-detected": "rightly quiet", "cannot-tell": None}[verdict]


def particulars(analysis: bperf_gui.Analysis, known: dict[str, Any]) -> dict[str, tuple[Any, bool]]:
    """What was said beside the verdicts, and whether it is right."""
    chosen = analysis.process, analysis.request_rule
    said: dict[str, tuple[Any, bool]] = {}
    if not known.get("flags"):
        said["process and rule"] = chosen, chosen == (known["process"], known["rule"])
    bridge = next(one for one in analysis.to_dict()["indicators"] if one["id"] == SERIAL)
    if bridge["resources"] and "resource" in known:
        first = bridge["resources"][0]
        said["resource and lanes"] = first, known["resource"].items() <= first.items()
    if bridge["resources"] and "knee" in known:
        said["knee"] = bridge["knee_load"], bridge["knee_load"] in known["knee"]
    for kind, culprit in known.get("suspects", {}).items():
        names = analysis.suspects().query(f"kind == {kind!r}")["name"].tolist()[:1]
        said["first suspect"] = names, any(culprit in name for name in names)
    return said


def main(folders: list[Path]) -> None:
    expected = json.loads(Path(__file__).with_name("expected.json").read_text())
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    rights: dict[str, list[bool]] = defaultdict(list)
    studies = [folder / name for folder in folders for name in expected if (folder / name).is_dir()]
    for study in studies:
        known = expected[study.name]
        symbols = study.parent / known["binary"] if "binary" in known else None
        flags = {"process": known["process"], "requests": known["rule"]} if known.get("flags") else {}
        with bperf_gui.analyze(study, split="split" in known, symbols=symbols, **flags) as analysis:
            for one in analysis.to_dict()["indicators"]:
                if result := outcome(one["id"], one["verdict"], known):
                    outcomes[one["id"]][result] += 1
                if result in OUTCOMES[1:4]:
                    print(f"{study}: {one['id']}: {result}: {one['summary']}")
            for what, (said, right) in particulars(analysis, known).items():
                rights[what].append(right)
                if not right:
                    print(f"{study}: wrong {what}: {said}")
    print(f"\n{len(studies)} studies\n\n| Indicator | {' | '.join(OUTCOMES)} |\n|{' --- |' * 6}")
    for name, counts in sorted(outcomes.items()):
        print(f"| `{name}` | {' | '.join(str(counts[one]) for one in OUTCOMES)} |")
    for what, right in rights.items():
        print(f"{what}: {sum(right)} of {len(right)} right")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]]) if sys.argv[1:] else sys.exit(__doc__)
