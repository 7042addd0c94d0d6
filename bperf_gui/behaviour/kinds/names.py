"""Names each kind of request by what sets it apart from the others."""

from collections.abc import Sequence

from bperf_gui.behaviour.kinds.traits import Family, Trait
from bperf_gui.support.units import duration, number, size

Profile = dict[Trait, float]
"""A kind's median of each trait."""

_MARKS = 2
_MANY = 3
_VERBS = {
    Family.PEER: "calls",
    Family.WRITES: "writes",
    Family.READS: "reads",
    Family.CODE: "waits in",
    Family.LOCKS: "locks",
}
_WORK = Family.SLEEPS, Family.COMPUTES


def name_kinds(profiles: Sequence[Profile]) -> list[str]:
    if len(profiles) == 1:
        return ["all requests"]
    marks = [_marks(profile, [other for other in profiles if other is not profile]) for profile in profiles]
    counts = [1 if own[0].family == Family.PEER and own[1].family > Family.CALL else _MARKS for own in marks]

    def name(kind: int) -> str:
        return ", ".join(_words(trait, profiles[kind].get(trait, 0)) for trait in marks[kind][: counts[kind]])

    for _ in Family:
        names = [name(kind) for kind in range(len(profiles))]
        counts = [count + (names.count(name) > 1) for count, name in zip(counts, names, strict=True)]
    return [f"{name} ({at + 1})" if names.count(name) > 1 else name for at, name in enumerate(names)]


def _marks(profile: Profile, others: Sequence[Profile]) -> list[Trait]:
    """The traits that name a kind: of each family, the one of which it has far more than most kinds."""
    work = sum(profile.get(Trait(family), 0) for family in _WORK)

    def exceeded(trait: Trait) -> int:
        return sum(profile[trait] >= _MANY * other.get(trait, 0) for other in others)

    def stands_out(trait: Trait) -> bool:
        if trait.family in _WORK and _MANY * profile[trait] < work:
            return False
        return 2 * exceeded(trait) > len(others)

    marks = [
        trait
        for trait, value in profile.items()
        if value and trait.family <= Family.CALL and stands_out(trait)
    ]
    marks.sort(key=lambda trait: (trait.family, -exceeded(trait), -profile[trait], trait.name))
    marks = [trait for at, trait in enumerate(marks) if not at or trait.family != marks[at - 1].family]
    if marks and marks[0].family <= Family.READS:  # A count of calls may include tries that the load causes.
        marks = [trait for trait in marks if trait.family != Family.CALL]
    if not marks:
        marks = sorted(
            trait for trait in profile if trait.family <= Family.READS and profile[trait] and exceeded(trait)
        )[:1]
    if not marks and work:
        marks.append(max(map(Trait, _WORK), key=lambda trait: profile.get(trait, 0)))
    return [*marks, Trait(Family.ANSWER), Trait(Family.QUESTION)]


def _words(trait: Trait, value: float) -> str:
    if trait.family in _VERBS:
        times = (
            f" {number(round(value))} times"
            if value >= _MANY and trait.family in (Family.PEER, Family.READS)
            else ""
        )
        return f"{_VERBS[trait.family]} {trait.name}{times}"
    if trait.family == Family.CALL:
        return f"uses {trait.name} {number(round(value))} times" if value >= _MANY else f"uses {trait.name}"
    if trait.family in _WORK:
        return f"{trait.family.name.lower()} {duration(float(f'{value:.2g}'))}"
    verb = "answers" if trait.family == Family.ANSWER else "asks"
    return f"{verb} {size(round(value)) if value else 'nothing'}"
