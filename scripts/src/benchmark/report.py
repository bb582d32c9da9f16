"""The results as Markdown, with a verdict on each target, and as a chart."""

from collections.abc import Iterator
from typing import Any

from scripts.src.benchmark.estimate import Estimate
from scripts.src.benchmark.sharing import CHART_LIMIT_MIB

NAMES = {
    "floor": "C floor",
    "copy": "copy loop",
    "cast": "stream-guard, casting each record",
    "avro": "stream-guard on plain Avro, for comparison",
    "origin": "copy loop with the origin header",
    "stream-guard": "stream-guard",
    "twin": "stream-guard again, as a control",
    "other": "the other checkout",
    "observe": "stream-guard, `mode: observe`",
    "watch": "stream-guard, `mode: watch`",
    "view": "stream-guard with one view",
    "ordered": "stream-guard, `order: per_key`",
    "drift": "stream-guard with drift",
    "streams": "Kafka Streams",
    "streams-letters": "Kafka Streams, with the guard's dead-letter headers",
    "serdes": "Confluent serdes",
}
_OTHER_FORMATS = ("json", "protobuf")
_FONT = 'font-family="sans-serif" font-size="13"'
Target = tuple[str, float | Estimate, str, float]
"""What, the figure, `at most` or `at least`, and the bound."""


def markdown(results: dict[str, Any]) -> str:
    parts = [results["machine"]]
    if loads := [*results.get("loads", {}).values(), *results.get("distant", ())]:
        columns = [
            "Load",
            "Contestant",
            "CPU µs a record",
            "Times ours (95% interval)",
            "Records a second",
            "Peak MB",
        ]
        parts.append(_table(columns, [row for load in loads for row in _load_rows(load)]))
    if incidents := results.get("dead_letters"):
        columns = ["Dead letters", "Fix", "`dlq summary`", "`dlq replay`", "`audit`"]
        parts.append(_table(columns, [_incident_row(each) for each in incidents]))
    if delays := list(_delay_rows(results)):
        parts.append(_table(["Disturbance", "Worst delay without, ms", "With, ms", "Notes"], delays))
    rows = [
        [what, _figure(figure), f"{sense} {bound:g}", verdict(figure, sense, bound)]
        for what, figure, sense, bound in targets(results)
    ]
    return "\n\n".join([*parts, _table(["Figure", "Measured", "Target", "Result"], rows)])


def targets(results: dict[str, Any]) -> Iterator[Target]:
    for name, load in results.get("loads", {}).items():
        yield from _load_targets(name, load)
    if footprint := results.get("footprint"):
        resident = footprint["resident_mb_after_each_tenth"]
        yield f"Peak MB over {footprint['records']:,} records", footprint["peak_mb"], "at most", 120
        yield (
            "Resident memory, second half / first half",
            max(resident[5:]) / max(resident[:5]),
            "at most",
            1.1,
        )
        yield "Seconds until ready", footprint["ready_seconds"], "at most", 2
        yield "Percent of a core when idle", footprint["idle_percent_of_core"], "at most", 2
        yield "Delay in ms at p99, 10,000 records a second", footprint["delay_ms_p99"], "at most", 250
    if incidents := results.get("dead_letters"):
        yield from _incident_targets(*incidents)
    if check := results.get("check"):
        what = f"Seconds for `check` on {check['contracts']} contracts of {check['versions']} versions"
        yield what, check["seconds"], "at most", 10
    yield from _sharing_targets(results)
    yield from _waiting_targets(results)


def _waiting_targets(results: dict[str, Any]) -> Iterator[Target]:
    if held := results.get("held"):
        title = f"{held['keys']:,} keys held"
        yield f"{title}: peak MB", held["peak_mb"], "at most", 200
        yield f"{title}: seconds from a restart to the first commit", held["restart_seconds"], "at most", 30
        what = f"{title}: peak MB while the guard releases them, in {held['release_seconds']} s"
        yield what, held["release_peak_mb"], "at most", 200
    if pending := results.get("pending"):
        title = f"{pending['letters']:,} dead letters pending"
        counted = "counted in {seconds_to_count} s, at {micros_to_count_each} µs each".format_map(pending)
        what = f"{title} ({counted}): seconds added to the first commit"
        yield what, pending["seconds_added_to_start"], "at most", 1
        yield f"{title}: MB added", pending["added_mb"], "at most", 30
        yield f"{title}: CPU a record / with none", Estimate(*pending["cpu_ratio"]), "at most", 1.03
        yield (
            f"{title}: percent of a core added when idle",
            pending["added_idle_percent_of_core"],
            "at most",
            3,
        )


def _sharing_targets(results: dict[str, Any]) -> Iterator[Target]:
    for each in results.get("backlogs", ()):
        what = "Peak MiB, backlog of {contracts} x {records:,} records of {record_bytes:,} B".format_map(each)
        how = "under that limit" if each["limited"] else "with no limit set, which takes a cgroup"
        yield f"{what}, {how}", each["peak_mib"], "at most", CHART_LIMIT_MIB
    for title, each in _disturbances(results):
        added = (each["worst_ms"] - each["worst_ms_undisturbed"]) / 1000
        yield f"{title}: seconds added to the worst delay", added, "at most", 1
    if idle := results.get("idle"):
        what = f"Percent of a core for {idle['contracts']} idle contracts (in {idle['peak_mib']} MiB)"
        yield what, idle["percent_of_core"], "at most", 10


def _disturbances(results: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, each in results.get("neighbours", {}).items():
        yield f"A {name} neighbour", each
    if oversize := results.get("oversize"):
        yield "5 oversize records a second", oversize


def _delay_rows(results: dict[str, Any]) -> Iterator[list[str]]:
    for title, each in _disturbances(results):
        yield [title, f"{each['worst_ms_undisturbed']:,}", f"{each['worst_ms']:,}", each["notes"]]


def _load_targets(name: str, load: dict[str, Any]) -> Iterator[Target]:
    title, found = load["title"], load["contestants"]
    if "stream-guard" not in found:
        return
    cpu = {contestant: Estimate(*figures["times_ours"]) for contestant, figures in found.items()}
    plain = name in ("original", "reader", "large")
    if "floor" in cpu and name not in _OTHER_FORMATS:
        yield f"{title}: CPU / the C floor's", cpu["floor"].inverse, "at most", 1.25
    if "avro" in cpu:
        yield f"{title}: CPU / plain Avro's", cpu["avro"].inverse, "at most", 1.5
    if "cast" in cpu:
        yield "CPU of a record that needs a cast / of one that does not", cpu["cast"], "at most", 2
    if "copy" in cpu:
        yield f"{title}: CPU / copy loop's", cpu["copy"].inverse, "at most", 1.25 if plain else 2
    if "serdes" in cpu and plain:
        yield f"{title}: Confluent serdes' CPU / ours", cpu["serdes"], "at least", 15
    if "streams" in cpu:
        yield (
            f"{title}: Kafka Streams' CPU / ours",
            cpu["streams"],
            "at least",
            1.3 if name not in _OTHER_FORMATS else 1,
        )
        memory = found["stream-guard"]["peak_mb"] / found["streams"]["peak_mb"]
        yield f"{title}: memory / Kafka Streams'", memory, "at most", 0.25
    if "twin" in cpu:
        yield "Percent between two guards that are the same", abs(cpu["twin"].middle - 1) * 100, "at most", 5
    if "other" in cpu:
        # Its rounds do not wait for a count of dead letters, which an older one does not keep.
        forwarding = Estimate(*found["other"]["times_ours_without_counting"]).inverse
        yield f"{title}: CPU / the other checkout's", forwarding, "at most", 1
    for mode in sorted({"observe", "watch"} & cpu.keys()):
        yield f"{title}: CPU with `mode: {mode}` / `enforce`", cpu[mode], "at most", 1.1
    if "view" in cpu:
        # It encodes and writes each record once more, but reads it only once.
        yield "CPU with one view / without", cpu["view"], "at most", 2
    if "ordered" in cpu:
        yield "CPU with `order: per_key` and nothing held / without", cpu["ordered"], "at most", 1.1
    if "drift" in cpu:
        yield "CPU with drift / without", cpu["drift"], "at most", 1.1


def _incident_targets(small: dict[str, Any], *full: dict[str, Any]) -> Iterator[Target]:
    for command in ("summary", "replay", "audit"):
        yield f"`{command}`: peak MB", max(each[command]["peak_mb"] for each in full), "at most", 300
        growth = full[0][command]["seconds"] / small[command]["seconds"]
        yield f"`{command}`: time for ten times the records", growth, "at most", 11
    for each in full:
        share = Estimate(*each["share_of_run"])
        yield f"`replay` after a {each['fix']} fix: rate / `run`'s", share, "at least", 0.5


def _figure(figure: float | Estimate) -> str:
    return str(figure) if isinstance(figure, Estimate) else f"{figure:.2f}".rstrip("0").rstrip(".")


def verdict(figure: float | Estimate, sense: str, bound: float) -> str:
    """A target is met only if all of the interval meets it."""
    figures = figure if isinstance(figure, Estimate) else (figure,)
    meets = [each <= bound if sense == "at most" else each >= bound for each in figures]
    return "met" if all(meets) else "**too close to call**" if any(meets) else "**missed**"


def _load_rows(load: dict[str, Any]) -> Iterator[list[str]]:
    title = f"{load['title']} ({load['record_bytes']:,} B)"
    for name, each in load["contestants"].items():
        compared = name != "stream-guard" and "times_ours" in each
        spread = str(Estimate(*each["times_ours"])) if compared else ""
        if compared and each["compiling_us"]:
            spread += f"; {each['times_ours_with_compiling'][1]:.2f} with compiling"
        if compared and load["contestants"]["stream-guard"]["counting_us"]:
            spread += f"; {Estimate(*each['times_ours_without_counting'])} without our count"
        cost = f"{each['cpu_us']:,.1f}"
        if each["compiling_us"]:
            cost += f" (+{each['compiling_us']:,.1f} compiling)"
        if each["counting_us"]:
            cost += f" (of which counting {each['counting_us']:,.1f})"
        yield [
            title,
            NAMES[name],
            cost,
            spread,
            f"{each['records_per_second']:,}",
            str(each["peak_mb"]),
        ]
        title = ""


def _incident_row(incident: dict[str, Any]) -> list[str]:
    timings = (incident[command] for command in ("summary", "replay", "audit"))
    cells = [f"{each['seconds']:.1f} s, {each['peak_mb']} MB" for each in timings]
    return [f"{incident['records']:,}", incident["fix"], *cells]


def _table(columns: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows))


def chart(results: dict[str, Any]) -> str:
    """An SVG of CPU a record. The serdes and the 50 kB load would flatten every other bar."""
    colours = {"floor": "#9aa4b2", "stream-guard": "#2563eb", "streams": "#d97706"}
    bars = [
        (
            load["title"].replace("`", ""),
            [(name, load["contestants"][name]["cpu_us"]) for name in colours if name in load["contestants"]],
        )
        for name, load in results["loads"].items()
        if name != "large"
    ]
    scale = 380 / max(cost for _, group in bars for _, cost in group)
    shapes, y = (
        ['<text x="12" y="24" font-weight="bold">CPU µs a record, whole process (less is better)</text>'],
        44,
    )
    for title, group in bars:
        shapes.append(f'<text x="12" y="{y + 12}">{title}</text>')
        for name, cost in group:
            shapes.append(
                f'<rect x="170" y="{y}" width="{cost * scale:.0f}" height="15" fill="{colours[name]}"/>'
            )
            shapes.append(f'<text x="{176 + cost * scale:.0f}" y="{y + 12}">{cost:.1f} {NAMES[name]}</text>')
            y += 18
        y += 14
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {y}" {_FONT}>'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])
