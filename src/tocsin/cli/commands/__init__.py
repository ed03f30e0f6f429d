"""Each module here is the command of the same name, and defines a function `command` or a Typer `app`.

`--help` imports them all, so a module imports heavy libraries inside its function.
"""

SECTIONS = {
    "Start here": ("demo", "examples"),
    "Protect a server": ("setup", "watch", "manage"),
    "Turn alerts into incidents": ("events", "learn", "backtest", "rank", "serve"),
    "Plan a defence": ("invest", "triage", "harden"),
    "Research": ("solve", "game", "cage2", "simulate", "twin", "intervene", "study"),
}
