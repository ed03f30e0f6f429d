"""`tocsin twin`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Report, Seed

app = typer.Typer(
    help="Learn and prove a policy on real daemons, in an emulated network.", no_args_is_help=True
)
ScenarioFile = Annotated[
    Path | None,
    typer.Argument(metavar="[SCENARIO]", help="Hosts, links and clients.  [default: the built-in one]"),
]
NetworkPolicyFile = Annotated[Path, typer.Argument(metavar="POLICY", help="From `twin loop -o`.")]
Keep = Annotated[
    Path | None, typer.Option("-o", "--out", metavar="DIR", help="Keep the policy and the logs here.")
]


@app.command()
def check(scenario: ScenarioFile = None, as_json: Json = False) -> None:
    """Bring the twin up, and measure its links.

    Example: tocsin twin check
    """
    from tocsin.cli.output import emit, table
    from tocsin.twin.check import check

    trace = check(scenario)
    rows = [
        [name, link.bandwidth / 1e6, 100 * link.loss, link.burst_loss and 100 * link.burst_loss]
        for name, link in trace.links.items()
    ]
    summary = f"{trace.hosts} hosts were up in {trace.seconds_to_start:.2f} s.\n"
    summary += table(["link", "Mbit/s", "loss, %", "in a burst, %"], rows)
    emit({"hosts": trace.hosts, "seconds": trace.seconds_to_start, "links": trace.links}, as_json, summary)


@app.command()
def record(
    scenario: ScenarioFile = None,
    out: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="Where the logs go.")] = Path(
        "twin-logs"
    ),
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write the logs and incidents of an undefended twin.

    Example: tocsin twin record -o twin-logs
    """
    import shlex

    from tocsin.cli.output import emit
    from tocsin.twin.record import keeping, record

    with keeping(out):
        recording = record(scenario, seed)
        *logs, incidents = recording.save(out)
    command = shlex.join(map(str, ["tocsin", "learn", *logs, "--incidents", incidents, "--per", "source"]))
    summary = f"Recorded {len(recording.events):,} events. To learn from them:\n  {command} -o policy.json"
    emit({"logs": logs, "incidents": incidents, "events": len(recording.events)}, as_json, summary)


@app.command()
def evaluate(
    scenario: ScenarioFile = None,
    report: Report = None,
    out: Keep = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Record, learn, and defend fresh episodes beside fail2ban. The built-in scenario takes four minutes.

    Example: tocsin twin evaluate --report twin.html
    """
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.report.twin import pages
    from tocsin.twin.evaluate import evaluate

    refuse_overwrite(report, [scenario])
    result = evaluate(scenario, seed, out)
    lines = [table(*pages.rules_table(result)), table(*pages.levels_table(result)), pages.verdict(result)]
    lines += [f"Report: {pages.evaluation_page(result).write(report)}"] if report else []
    found = {"rules": result.rules, "speed": result.scenario.speed, "sshd_only": result.sshd_only}
    emit(found, as_json, "\n\n".join(lines))


@app.command()
def adapt(
    scenario: ScenarioFile = None,
    report: Report = None,
    out: Keep = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Watch a changing load with a static and an adaptive policy.

    Example: tocsin twin adapt --report adapt.html
    """
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.report.twin import pages
    from tocsin.twin.adapt import adapt

    refuse_overwrite(report, [scenario])
    result = adapt(scenario, seed, out)
    lines = [table(*pages.policies_table(result))]
    lines += [f"Report: {pages.adaptation_page(result).write(report)}"] if report else []
    emit(pages.adaptation_facts(result), as_json, "\n\n".join(lines))


@app.command()
def loop(
    scenario: Annotated[
        str | None,
        typer.Argument(metavar="[SCENARIO]", help="A loop's scenario, or any network.  [default: company]"),
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(min=4, max=10_000, help="Test episodes for a rule, on average.  [default: 48]"),
    ] = None,
    rollout: Annotated[
        bool, typer.Option("--rollout", help="Also test rollout on top of the policy.")
    ] = False,
    report: Report = None,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="JSON", help="Save the policy, with its model.")
    ] = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Save one episode's log.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Identify a whole network in the twin, learn its defence, and prove it there beside tuned baselines.

    Example: tocsin twin loop company -o company.json --report loop.html
    """
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.core.errors import TocsinError
    from tocsin.core.files import write_text
    from tocsin.report.twin import loop as pages
    from tocsin.twin.loop import learning, load_site

    site, written = load_site(scenario), destinations([out, log, report], [scenario])
    for path in written:
        if not path.absolute().parent.is_dir():
            raise TocsinError("its folder does not exist", path)
    result = learning.loop(site, seed, rollout, episodes)
    if out:
        result.policy.save(out)
    if log:
        write_text(log, result.log.decode())
    if report:
        pages.loop_page(result).write(report)
    lines = [
        table(*pages.rules_table(result)),
        "",
        pages.verdict(result)[0],
        *(f"Wrote {path}" for path in written),
    ]
    found = {
        "hosts": len(site.values),
        "rules": result.rules,
        "adaptive": result.adaptive,
        "rounds": result.rounds,
    }
    emit(found, as_json, "\n".join(lines))


@app.command()
def watch(
    policy: NetworkPolicyFile,
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="The hosts' and the gateway's syslog.")
    ],
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Addresses and commands.")] = None,
    enforce: Annotated[bool, typer.Option("--enforce", help="Act. Without this it is a dry run.")] = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Read to the end on the log's clock, and exit.")
    ] = False,
    decisions: Annotated[
        Path | None, typer.Option(metavar="JSONL", help="Append decisions here, in place of printing them.")
    ] = None,
) -> None:
    """Run a policy from `twin loop` on logs, with your own commands as its actions.

    Example: tocsin twin watch company.json site.log --replay
    """
    import json
    import sys
    from contextlib import nullcontext

    from tocsin.core.config import load_config
    from tocsin.core.files import refuse_overwrite
    from tocsin.twin.loop import load_policy, watching

    refuse_overwrite(decisions, [policy, config, *logs])
    settings = load_config(config, watching.NetworkWatch) if config else None
    made = watching.watch(load_policy(policy), logs, settings, enforce=enforce, replay=replay)
    with decisions.open("a") if decisions else nullcontext(sys.stdout) as file:
        for decision in made:
            print(json.dumps(vars(decision)), file=file, flush=True)


@app.command()
def intervene(
    policy: NetworkPolicyFile,
    action: Annotated[
        str, typer.Option(help="What the rule does: block, decoy, isolate, rotate or restore.")
    ] = "block",
    method: Annotated[str, typer.Option(help="cbo, bo or random.")] = "cbo",
    trials: Annotated[int, typer.Option(help="Settings to try in the twin.")] = 8,
    episodes: Annotated[int, typer.Option(help="Episodes in a trial.")] = 4,
    replicates: Annotated[int, typer.Option(help="Independent runs.")] = 1,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Tune a threshold rule by causal Bayesian optimisation, with the twin as the slow experiment.

    Example: tocsin twin intervene company.json --trials 8
    """
    from tocsin import causal
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.report.causal import summary
    from tocsin.report.causal.pages import comparison_page
    from tocsin.twin.loop import TwinExperiment, load_policy

    refuse_overwrite(report, [policy])
    world = TwinExperiment(load_policy(policy), action, episodes)
    found = causal.intervene(world, method, trials=trials, replicates=replicates, seed=seed)
    lines = [
        summary.verdict(found),
        table(*summary.schedule_rows(found.problem, found.result.typical.schedule)),
    ]
    lines += [f"Report: {comparison_page(found, policy.name).write(report)}"] if report else []
    emit(summary.facts(found), as_json, "\n\n".join(lines))
