"""The commands of `tocsin triage` that make, staff, serve and export a project."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.commands.triage import options as flags
from tocsin.cli.options import AllowHost, Host, Json, Port, Seed, listed

if TYPE_CHECKING:
    from tocsin.triage.desk import Project

PORT = 8765
_URL = f"http://127.0.0.1:{PORT}/"
Classes = Annotated[list[str] | None, typer.Option(metavar="A,B", help="The classes, between commas.")]


def _checked(url: str) -> str:
    """Refuse a bad URL before a project is made, whose lead would then have no link."""
    from tocsin.console.invitations import check_url

    return check_url(url)


Url = Annotated[str, typer.Option(callback=_checked, help="Where the desk will be served, for the links.")]


def create(
    data: flags.Data,
    output: flags.Output,
    classes: Classes = None,
    gold: Annotated[str | None, typer.Option(metavar="COLUMN", help="Known labels; empty elsewhere.")] = None,
    budget: Annotated[float | None, typer.Option(help="Stop handing out items at this cost.")] = None,
    strategy: Annotated[str, typer.Option(help="As in simulate.")] = "dpal",
    classifier: flags.Classifier = "logistic",
    ignore: flags.Ignore = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Show only these. Repeatable.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The heading of the pages.")] = None,
    lease: Annotated[str, typer.Option(metavar="DURATION", help="How long an item is held.")] = "30m",
    opinions: Annotated[int, typer.Option(min=1, help="The most answers for one item.")] = 3,
    hold_back: Annotated[
        bool, typer.Option("--hold-back", help="Let analysts wait while others are twice the value.")
    ] = False,
    url: Url = _URL,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make a labelling project from a table.

    Example: tocsin triage create mail.csv --classes benign,phishing -o mail.triage
    """
    from tocsin.triage.desk import create_project

    project = create_project(
        *(output, data, listed(classes)),
        gold=gold,
        ignore=ignore or (),
        show=show or (),
        title=title,
        strategy=strategy,
        classifier=classifier,
        budget=budget,
        lease=lease,
        opinions=opinions,
        hold_back=hold_back,
        seed=seed,
    )
    _announce(project, url, as_json)


def experiment(
    data: flags.Data,
    label: flags.Label,
    output: flags.Output,
    classes: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Use only these classes.")] = None,
    strategies: flags.Strategies = None,
    team_size: Annotated[int, typer.Option(help="Participants who share a classifier.")] = 1,
    practice: Annotated[int, typer.Option(help="Rounds before the first sitting.")] = 6,
    rounds: Annotated[int, typer.Option(help="Creatures in a sitting.")] = 30,
    sittings: int = 1,
    rest: Annotated[str, typer.Option(metavar="DURATION", help="The least time between sittings.")] = "0",
    feedback: Annotated[bool, typer.Option(help="Show the true class after practice too.")] = True,
    classifier: flags.Classifier = "logistic",
    ignore: flags.Ignore = None,
    url: Url = _URL,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make an experiment with people: labelled samples drawn as stick creatures.

    Example: tocsin triage experiment samples.csv --label family -o study.triage
    """
    from tocsin.core.config import validate
    from tocsin.core.units import parse_duration
    from tocsin.triage.desk import Design, create_experiment

    plan = {"team_size": team_size, "practice": practice, "rounds": rounds, "sittings": sittings}
    arms = {"strategies": listed(strategies)} if strategies else {}
    design = validate({**plan, **arms, "rest": parse_duration(rest), "feedback": feedback}, Design)
    project = create_experiment(
        output,
        data,
        label,
        design,
        classes=listed(classes),
        ignore=ignore or (),
        classifier=classifier,
        seed=seed,
    )
    _announce(project, url, as_json)


def _announce(project: "Project", url: str, as_json: bool) -> None:
    from tocsin.cli.output import emit

    with project:
        people, links = _links(project, [project.add("lead", lead=True).name], url)
        items, classes = project.items.height, project.settings.classes
    text = f"Made {project.path}: {items:,} items, in the classes {', '.join(classes)}.\n{links}\n"
    text += f"Next: tocsin triage add {project.path} NAME, then tocsin triage serve {project.path}"
    emit({"project": project.path, "items": items, "classes": classes, "people": people}, as_json, text)


def _links(project: "Project", names: list[str], url: str) -> tuple[list[dict[str, str]], str]:
    from tocsin.cli.output import table
    from tocsin.console.invitations import invite

    people = invite(project, names, url)
    rows = [[person.name, person.link] for person in people]
    return [vars(person) for person in people], table(["name", "private link (shown only now)"], rows)


def add(
    path: flags.ProjectFile,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...")] = None,
    cost: Annotated[float, typer.Option(help="What each answer of theirs costs.")] = 1,
    allowance: Annotated[float | None, typer.Option(help="The most to spend on each of them.")] = None,
    team: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add a team file's names and costs.")
    ] = None,
    count: Annotated[int, typer.Option(min=0, max=1000, help="Add this many numbered participants.")] = 0,
    lead: Annotated[bool, typer.Option("--lead", help="Add leads, who see everything.")] = False,
    url: Url = _URL,
    as_json: Json = False,
) -> None:
    """Add analysts, and print a private link for each. The desk may be running.

    Example: tocsin triage add mail.triage ana bo --cost 2
    """
    from tocsin.cli.output import emit
    from tocsin.core.errors import TocsinError
    from tocsin.triage import load_team
    from tocsin.triage.desk import Project

    wanted = [(name, cost) for name in names or ()]
    wanted += [(analyst.name, analyst.cost) for analyst in load_team(team).analysts] if team else []
    if not wanted and not count:
        raise TocsinError("give names, a --team file, or a --count")
    with Project(path) as project, project.writing():
        added = project.add_many(wanted, count=count, cost=cost, allowance=allowance, lead=lead)
        people, links = _links(project, [person.name for person in added], url)
    emit({"people": people}, as_json, links)


def token(
    path: flags.ProjectFile,
    name: str,
    revoke: Annotated[bool, typer.Option("--revoke", help="Shut them out. Their answers stay.")] = False,
    url: Url = _URL,
    as_json: Json = False,
) -> None:
    """Give someone a new link. The old one stops working at once.

    Example: tocsin triage token mail.triage senior
    """
    from tocsin.cli.output import emit
    from tocsin.triage.desk import Project

    with Project(path) as project:
        if revoke:
            project.set_digest(name, None)
        people, text = ([], f"{name} has no token now.") if revoke else _links(project, [name], url)
    emit({"people": people}, as_json, text)


def budget(path: flags.ProjectFile, amount: float, as_json: Json = False) -> None:
    """Set a project's whole budget, counting what is spent. The desk may be running.

    Example: tocsin triage budget mail.triage 500
    """
    from tocsin.cli.output import emit
    from tocsin.triage.desk import Project

    with Project(path) as project:
        project.set_budget(amount)
        total, spent = project.budget, project.spent
    emit({"budget": total, "spent": spent}, as_json, f"The budget is {total:g}, of which {spent:g} is spent.")


def serve(
    path: flags.ProjectFile,
    port: Port = PORT,
    host: Host = "127.0.0.1",
    allow_host: AllowHost = None,
) -> None:
    """Serve a project's pages and API, until Ctrl-C.

    Example: tocsin triage serve mail.triage
    """
    from tocsin.core.errors import require

    for module in ("fastapi", "uvicorn"):
        require(module, "console")
    from tocsin.console import server
    from tocsin.console.desk import desk_app
    from tocsin.triage.desk import Desk

    def ready(url: str) -> None:
        print(f"Serving at {url} until Ctrl-C. Each person opens their own link.", flush=True)

    with Desk(path) as desk:
        server.serve(desk_app(desk), host, port, names=allow_host or (), ready=ready)


def status(path: flags.ProjectFile, as_json: Json = False) -> None:
    """Show progress, spending and skills.

    Example: tocsin triage status mail.triage
    """
    from tocsin.cli.output import emit, table
    from tocsin.report.triage import status_line, status_tables
    from tocsin.triage.desk import Desk, overview

    with closing(Desk(path)) as desk:
        view = overview(desk)
    tables = [table(*rows) for rows in status_tables(view)]
    emit(vars(view), as_json, "\n\n".join([status_line(view), *tables]))


def export(
    path: flags.ProjectFile,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="DIR", help="[default: PROJECT-export]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write the labels, the answers with their times, the skills and the model.

    Example: tocsin triage export mail.triage -o results
    """
    from tocsin.cli.output import emit
    from tocsin.triage import desk

    with closing(desk.Desk(path)) as opened:
        files = desk.export(opened, out or path.with_name(f"{path.stem}-export"))
    emit({"files": files}, as_json, "\n".join(f"Wrote {file}" for file in files))


COMMANDS = (create, experiment, add, token, budget, serve, status, export)
