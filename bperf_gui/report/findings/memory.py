"""Findings on memory: churn, fragmentation and leaks."""

from bperf_gui.inference.analysis import Analysis
from bperf_gui.inference.evidence import ByLevel
from bperf_gui.inference.findings.finding import Finding
from bperf_gui.inference.findings.plots import Plot, Series
from bperf_gui.inference.indicators.churn import Churn
from bperf_gui.inference.indicators.fragmentation import Fallbacks
from bperf_gui.inference.indicators.leak import Leak
from bperf_gui.report.document import Table
from bperf_gui.report.findings.code import site_details, site_sentence
from bperf_gui.report.findings.figures import plot_by_load, slope_of, table_by_load, trend_by_load
from bperf_gui.report.findings.words import Condition, Topic, Words, conditions
from bperf_gui.support.units import milliseconds, number, percent, plural, size


def _allocations(top: Churn) -> str:
    return f"A request makes {plural(top.short_lived, 'short-lived allocation')}"


def _churn(finding: Finding, facts: ByLevel[Churn], analysis: Analysis) -> Words:
    levels, measures, top = facts.levels, facts.measures, facts.found
    if finding.is_detected:
        summary = f"{_allocations(top)}, most often of {size(top.common_size)}."
    elif not finding.checks["count"].met:
        summary = f"{_allocations(top)}, too few to matter."
    else:
        summary = f"{_allocations(top)}, but they are not the same few blocks over and over."
    rates, fits = trend_by_load("Short-lived allocations", "Calls/s", facts, "calls a second")
    each = {"median request": [measure.short_lived for measure in measures]}
    return Words(
        summary,
        f"Excessive Dynamic Allocation: {number(top.short_lived)} short-lived allocations a request",
        why=f"Of these allocations, {percent(top.reuse)} land on an address that was just freed. That is "
        f"{number(top.per_second)} a second at load {levels[-1].load}, none of which stays on the heap.",
        code=site_sentence(top.stack, "Most are made in"),
        evidence=[f"The median block lives for {milliseconds(top.lifetime_ms)}."] if top.short_lived else [],
        fits=fits,
        conditions=conditions(
            finding.checks,
            count=("Short-lived allocations in a request", number),
            reuse=("Of those, on a reused address", percent),
            turnover=lambda check: Condition(
                "Bytes allocated and freed, against what requests leave on the heap",
                f"{size(top.allocated_bytes)} against {size(top.heap_growth_bytes)}",
                f"at least {number(check.bound)} times",
                check.met,
            ),
        ),
        plots=[
            rates,
            plot_by_load(
                "For each request", "Allocations", levels, each, analysis.thresholds.churn_allocations
            ),
            *filter(None, [top.calls]),
        ],
        table=table_by_load(
            levels,
            {
                "For each request": [number(measure.short_lived) for measure in measures],
                "Calls/s": [number(measure.per_second) for measure in measures],
                "Reused": [percent(measure.reuse) for measure in measures],
                "Allocated": [size(measure.allocated_bytes) for measure in measures],
                "Left on the heap": [size(measure.heap_growth_bytes) for measure in measures],
            },
        ),
        details={
            "short_lived_per_request": top.short_lived,
            "address_reuse": top.reuse,
            "common_bytes": top.common_size,
        }
        | site_details(top.stack),
    )


def _fragmenting(facts: ByLevel[Fallbacks]) -> str:
    total = sum(measure.fragmenting for measure in facts.measures)
    return f"The kernel made {plural(total, 'fragmenting allocation')}"


def _fragmentation(finding: Finding, facts: ByLevel[Fallbacks], analysis: Analysis) -> Words:
    levels, measures, worst = facts.levels, facts.measures, facts.found
    pressed = int(finding.checks["levels"].value)
    total, least = sum(facts.trend), number(analysis.thresholds.fragmenting_events)
    plot, fits = trend_by_load("Fragmenting page allocations", "Events", facts, "events")
    summary = (
        f"Free memory is scattered: at {pressed} of {len(levels)} load levels the kernel keeps breaking "
        f"up blocks meant for other kinds of page ({number(total)} times in all, {percent(worst.own_share)} "
        "of them for this program at the worst level)."
        if finding.is_detected
        else (
            f"The kernel made {plural(total, 'fragmenting page allocation')}; they do not persist across the "
            "levels."
        )
    )
    orders = (
        f"The median event asks for order {number(worst.asked_order)} and takes order "
        f"{number(worst.fallback_order)}."
    )
    return Words(
        summary,
        "Excessive Dynamic Allocation: the kernel's pages are fragmented "
        f"at {pressed} of {len(levels)} levels",
        evidence=[orders] if fits else [],
        fits=fits,
        conditions=conditions(
            finding.checks, levels=(f"Levels with {least} or more fragmenting allocations", number)
        ),
        plots=[plot],
        table=table_by_load(
            levels,
            {
                "Fallbacks": [number(measure.count) for measure in measures],
                "Fragmenting": [number(measure.fragmenting) for measure in measures],
                "In this program": [percent(measure.own_share) for measure in measures],
            },
        ),
        details={"fragmenting_events": total},
    )


def _leak(finding: Finding, facts: Leak, _: Analysis) -> Words:
    run, found, line, late = facts.run, facts.retention, facts.line, finding.checks["late"].value
    plot = Plot(
        f"Heap that outlives its request, at load {run.load}",
        "Requests served",
        "kB",
        [Series("measured", found.served, [kept / 1e3 for kept in found.kept_bytes])],
        by_load=False,
    )
    if finding.is_detected:
        block, count = found.staying[0]
        summary = f"Each request leaves {size(late)} on the heap, and it does not level off."
        why = f"After {number(run.requests)} requests, {plural(count, 'block')} of {size(block)} remain."
    else:
        why, grew = "", facts.fastest_bytes >= finding.checks["late"].bound
        course = "grows at first and then levels off" if grew else "stays level"
        summary = f"The heap {course} over {number(run.requests)} requests."
    return Words(
        summary,
        f"Dormant References: each request keeps {size(late)}",
        why=why,
        cost=f"At this pace that is {size(late * run.throughput * 3600)} an hour.",
        fits=[f"The heap grows by {slope_of(line, 'kB a request')}."] if line else [],
        conditions=conditions(
            finding.checks,
            late=("Kept for each request, late in the run", size),
            persistence=("Late growth against early growth", percent),
            growing=("Parts of the run in which the heap grows", percent),
        ),
        plots=[line.drawn_on(plot) if line else plot],
        table=Table(
            ["Size of the blocks that stay", "Blocks", "In all"],
            [[size(block), number(count), size(block * count)] for block, count in found.staying],
        )
        if found.staying
        else None,
        details={
            "bytes_per_request": late,
            "staying": [{"bytes": block, "blocks": count} for block, count in found.staying],
        },
    )


CHURN = Topic(
    "Allocation churn",
    "Excessive Dynamic Allocation",
    "Allocate once and reuse: keep a buffer or a pool of objects for each worker, put small objects on the "
    "stack, or give each request an arena that is freed in one go.",
    _churn,
    _allocations,
)
FRAGMENTATION = Topic(
    "Fragmentation pressure",
    "Excessive Dynamic Allocation",
    "Reuse what pins kernel pages (pipes, sockets, large buffers) rather than making it anew for each "
    "request. Leave more memory free (`vm.min_free_kbytes`), and keep proactive compaction on.",
    _fragmentation,
    _fragmenting,
)
LEAK = Topic(
    "Memory leak",
    "Dormant References",
    "Find the allocation of that size (heaptrack or LeakSanitizer gives its stack), and free it when the "
    "request ends. If it is a cache, give it a limit.",
    _leak,
)
