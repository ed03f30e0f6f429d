import shlex
import shutil

import pytest
import yaml

SOURCE, OWN, CUSTOMER = "198.51.100.7", "192.0.2.50", "198.51.100.8"
JAIL = """
[DEFAULT]
ignoreip = 127.0.0.1/8, 203.0.113.0/24 office.example.org
bantime = 1h

[sshd]
enabled = true
logpath = /var/log/auth.log

[shop]
enabled = true
maxretry = 4
logpath = /srv/shop/*.log

[coupons]
enabled = true
logpath = /var/log/nginx/access.log

[unused]
logpath = /srv/unused.log
"""
SHOP = r"""
[Definition]
_who = <F-USER>\S+</F-USER>
failregex = ^\s*bad password for %(_who)s from <HOST>$
            ^(?!x)locked out: <HOST>
ignoreregex = for monitor
"""


@pytest.fixture
def root(tmp_path, new_log, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", f"{OWN} 50000 192.0.2.1 22")
    auth, web = new_log(), new_log()
    auth.guess(0, SOURCE)
    auth.guess(10, OWN)
    web.request(20, "192.0.2.9")
    for n in range(3):
        web.request(30 + n, "198.51.100.10", "POST /coupon", 200)
    shop = [
        "opened",
        *[f"bad password for {user}" for user in (f"ann from {CUSTOMER}", "monitor from 198.51.100.9")] * 3,
    ]
    for name, text in {
        "var/log/auth.log": auth.text,
        "var/log/nginx/access.log": web.text,
        "srv/shop/shop.log": "".join(f"2026-03-09 09:01:0{n} {line}\n" for n, line in enumerate(shop)),
        "etc/fail2ban/jail.local": JAIL,
        "etc/fail2ban/filter.d/shop.conf": SHOP,
        "etc/fail2ban/filter.d/coupons.conf": '[Definition]\nfailregex = ^<HOST> - - \\[\\] "POST /coupon',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
def setup(cli, root):
    return lambda *flags: cli("setup", "--root", root, "--days", 36500, "--tz", "UTC", *flags)


def test_it_replays_the_logs_and_changes_nothing(setup, root):
    before = sorted(root.rglob("*"))
    found = setup("--json").json
    assert list(found["logs"]) == ["/var/log/auth.log", "/var/log/nginx/*access*.log", "/srv/shop/*.log"]
    assert {block["source"] for block in found["blocked"]} == {SOURCE, CUSTOMER, "198.51.100.10"}
    assert [notice["source"] for notice in found["spared"]] == [OWN]
    assert sorted(root.rglob("*")) == before


def test_it_lists_what_it_could_not_carry_over(setup):
    left = "\n".join(setup("--json").json["left"])
    for words in (
        "office.example.org",
        "[DEFAULT] bantime",
        "[shop] maxretry",
        "locked out: <HOST>: look-around",
    ):
        assert words in left
    assert "unused" not in left


def test_the_units_command_runs_on_the_files_that_it_wrote(setup, cli, root):
    assert "systemctl enable" in setup("--write").out
    assert yaml.safe_load((root / "etc/tocsin/watch.yaml").read_text())["protect"][0] == f"{OWN}/32"
    unit = (root / "etc/systemd/system/tocsin.service").read_text()
    words = shlex.split(next(line for line in unit.splitlines() if line.startswith("ExecStart=")))[3:]
    inside = [
        f"{root}{word}".replace("*access*", "access").replace("*", "shop") if word[0] == "/" else word
        for word in words
    ]
    assert "--enforce" not in words
    assert cli(*inside, "--replay").code == 0
    assert (root / "var/log/tocsin/decisions.jsonl").read_text().count('"action": "block"') == 3


def test_it_keeps_a_file_that_the_user_has_changed(setup, root):
    setup("--write")
    (root / "etc/tocsin/watch.yaml").write_text("block_private: true")
    assert "--overwrite" in setup("--write").err
    assert (root / "etc/tocsin/watch.yaml").read_text() == "block_private: true"


def test_debians_own_jails_are_read(setup, root, need):
    need("fail2ban-regex", "fail2ban")
    shutil.copytree(
        "/etc/fail2ban", root / "etc/fail2ban", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.local")
    )
    (root / "etc/fail2ban/jail.local").write_text("[dropbear]\nenabled = true")
    with (root / "var/log/auth.log").open("a") as auth:
        auth.write(
            "2026-03-09T09:30:00Z h dropbear[7]: Bad password attempt for 'root' from 192.0.2.77:4001\n" * 3
        )
    assert "192.0.2.77" in [block["source"] for block in setup("--json").json["blocked"]]


def test_a_machine_without_logs_is_an_error(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", OWN)
    run = cli("setup", "--root", tmp_path)
    assert (run.code, "found no log" in run.err) == (2, True)
