import random

import pytest

from tocsin.respond.live import State, Watcher

SOURCE, PROXY, HOUR = "198.51.100.7", "203.0.113.10", 3600


@pytest.mark.parametrize(
    ("source", "settings", "why"),
    [
        ("10.1.2.3", {}, "private"),
        ("fd00::7", {}, "private"),
        ("162.158.1.1", {}, "cloudflare"),
        (SOURCE, {"protect": ["198.51.100.0/28"]}, "protected"),
        (SOURCE, {"proxies": [SOURCE]}, "declared proxy"),
    ],
)
def test_who_only_gets_a_notice(log, source, settings, why):
    log.guess(0, source)
    (decision,) = log.decisions(**settings)
    assert (decision.action, decision.wanted) == ("notify", "block")
    assert why in decision.withheld


def test_private_addresses_are_blocked_on_request(log):
    log.guess(0, "10.1.2.3")
    assert log.blocked(block_private=True) == {"10.1.2.3": 2}


@pytest.mark.parametrize(("peer", "blamed"), [(PROXY, SOURCE), ("192.0.2.5", "192.0.2.5")])
def test_only_a_declared_proxys_own_entry_in_the_chain_is_believed(log, peer, blamed):
    for n in range(30):
        log.request(n, peer, "/.env", 404, chain=f"192.0.2.{n + 100}, {SOURCE}, 162.158.1.1")
    assert list(log.blocked(proxies=[PROXY, "cloudflare"])) == [blamed]


def test_an_address_is_spared_only_while_most_of_its_traffic_is_ordinary(log):
    for n in range(40):
        log.request(n, SOURCE, f"/page{n}", chain=f"192.0.2.{n}")
    for n in range(60):
        log.request(100 + n, SOURCE, "/.env", 404)
    notice, block = log.decisions()
    assert (notice.withheld, block.action) == ("the address carries many ordinary visitors", "block")
    assert block.seconds - notice.seconds >= 38


@pytest.mark.parametrize(("gap", "action"), [(20, "notify"), (2, "block")])
def test_an_office_is_spared_unless_it_guesses_at_a_machines_pace(log, gap, action):
    for n, user in enumerate(["ann", "bob", "eve"]):
        log.ssh(n, SOURCE, user, login=True)
    for n in range(60):
        log.ssh(100 + gap * n, SOURCE, "eve")
    assert log.decisions()[-1].action == action


@pytest.mark.parametrize(("logins", "blocked"), [(10, False), (0, True)])
def test_an_administrator_may_mistype_three_times_over_two_accounts(log, logins, blocked):
    for n in range(logins):
        log.ssh(n * HOUR, SOURCE, "ann", login=True)
    for n, user in enumerate(["ann", "invalid user an", "ann"]):
        log.ssh(20 * HOUR + 10 * n, SOURCE, user)
    assert bool(log.decisions()) == blocked


def test_evidence_adds_up_across_services_but_not_across_reports_of_one_failure(log):
    pam = "pam_unix(vsftpd:auth): authentication failure; logname= uid=0 euid=0 tty=ftp ruser=a rhost="
    for n in range(2):
        log.syslog(10 * n, "vsftpd", pam + SOURCE)
        log.syslog(10 * n + 2, "vsftpd", f'[a] FAIL LOGIN: Client "{SOURCE}"')
    assert log.blocked() == {}
    log.request(30, SOURCE, "/.env", 404)
    assert log.blocked() == {SOURCE: 30}


def test_a_repeat_offenders_block_grows_and_is_forgotten(log):
    for hour in (0, 1, 6, 24, 100, 400, 2000):
        log.guess(hour * HOUR, SOURCE, 12)
    assert [d.block_seconds / HOUR for d in log.decisions()] == [4, 4, 16, 64, 256, 672, 4]


@pytest.mark.parametrize(
    ("address", "whole"), [("198.51.100.{}", "198.51.100.0/24"), ("2001:db8:0:{}::1", "2001:db8::/48")]
)
@pytest.mark.parametrize("spared_by", [None, "login", "visitor", "protect"])
def test_many_sources_make_one_block_of_their_range(log, address, whole, spared_by):
    if spared_by == "login":
        log.ssh(0, address.format(99), login=True)
    if spared_by == "visitor":
        log.request(0, address.format(99))
    for n in range(1, 13):
        log.guess(10 * n, address.format(n))
    blocked = log.blocked(protect=[address.format(99)] * (spared_by == "protect"))
    assert blocked.get(whole) == (None if spared_by else 102)


@pytest.fixture
def busy(log):
    rng = random.Random(0)
    for n in range(900):
        source, at = f"198.51.{rng.choice([100, 101])}.{rng.randrange(1, 25)}", n * 90
        if source.startswith("198.51.101"):
            log.request(
                at, source, *rng.choice([(f"/{n}",), ("/.env", 404), ("POST /login", 200)]), agent=str(n)
            )
        else:
            log.ssh(at, source, rng.choice("ab"))
    return log


def test_batches_change_nothing(busy):
    whole = busy.decisions()
    assert "198.51.100.0/24" in [decision.source for decision in whole]
    assert busy.decisions(size=37) == whole


def test_a_restart_changes_nothing(busy, tmp_path):
    lines, found = busy.text.splitlines(keepends=True), []
    for cut in (300, 600, 900):
        (tmp_path / "log").write_text("".join(lines[:cut]))
        with Watcher("builtin", tmp_path / "log", state=tmp_path / "state", replay=True) as watcher:
            watcher.run(each=lambda r: found.append((r.time, r.source, r.action, r.block_seconds)))
    assert found == [(d.time, d.source, d.action, d.block_seconds) for d in busy.decisions()]


def test_builtin_grows_into_the_sites_own(cli, log, tmp_path):
    for n in range(120):
        log.ssh(n * HOUR // 3, f"192.0.2.{n % 5 + 1}", "ann", login=True)
    (tmp_path / "log").write_text(log.text)
    assert (
        cli("watch", "builtin", tmp_path / "log", "--replay", "--adapt", "--state", tmp_path / "state").code
        == 0
    )
    with State(tmp_path / "state") as state:
        assert "sshd" in state.policy(state.get("active policy")).scopes["source"].gains
