"""Policies per source beside fail2ban's default rule, on two public sshd logs.

python benchmarks/respond/guessing.py FOLDER/logs/sshd

The logs have no labels. A visit with a login and no run of ten failures is taken for an ordinary user's.
"""

import sys
from pathlib import Path

from tocsin.cli.output import table
from tocsin.logs import ReadOptions, read_events
from tocsin.respond import backtest, learn

YEARS = {"elastic_auth": 2017, "rootly_openssh": 2025}


def main(folder):
    rows = []
    for name, year in YEARS.items():
        events = read_events(folder / f"{name}.log.gz", ReadOptions(tz="UTC", year=year))
        first, second = events[: len(events) // 2], events[len(events) // 2 :]
        for part, policy, replayed in (
            ("all", "builtin", events),
            ("second half", learn(first, per="source"), second),
        ):
            result = backtest(policy, replayed, curves=False)
            ours = "Tocsin, builtin" if part == "all" else "Tocsin, learned from the first"
            for rule, found in (
                (ours, result.ours.guessing),
                ("fail2ban", result.baselines["fail2ban"].guessing),
            ):
                counts = (
                    f"{found.stopped} of {found.guessers}",
                    found.guesses_before_block,
                    found.guesses_allowed,
                )
                rows.append(
                    [f"{name}, {part}", rule, *counts, f"{found.sessions_blocked} of {found.sessions}"]
                )
    print(
        table(
            ["log", "rule", "guessers blocked", "guesses before a first block", "in all", "logins blocked"],
            rows,
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
