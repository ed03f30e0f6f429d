import pytest

from tocsin.respond import learn

SOURCE, HOUR = "198.51.100.7", 3600


@pytest.mark.parametrize(
    ("target", "status", "needed"),
    [
        ("/{}/.env", 404, 2),
        ("/.%2eGIT/../.git/config", 301, 2),
        ("/{}/.env", 200, 4),
        ("/phpMyAdmin-{}/", 404, 3),
        ("/old{}.php", 404, 4),
        ("/page{}", 404, 11),
        ("/?id={}+UNION+SELECT+1", 200, 4),
        ("GET http://example.net/{}", 200, 3),
        ("CONNECT example.net:443", 400, 3),
        ("\\x16\\x03\\x01", 400, 4),
        ("POST /wp-login.php", 200, 5),
        ("POST /api/v1/login", 401, 5),
    ],
)
def test_how_many_requests_lead_to_a_block(log, target, status, needed):
    for n in range(1, 20):
        log.request(n, SOURCE, target.format(n), status)
    assert log.blocked() == {SOURCE: needed}


@pytest.mark.parametrize(
    ("target", "status", "more"),
    [
        ("/{}/.env", 502, {}),
        ("POST /api/orders/{}", 400, {}),
        ("POST /api/v1/login", 200, {}),
        ("/files/release.php", 404, {}),
        ("POST /administrator/index.php?option=com_content", 200, {}),
        ("GET http://example.org/{}", 200, {"referrer": "http://example.org/"}),
        ("/images/{}.png", 404, {}),
        ("/phpmyadmin/{}", 200, {}),
        ("/private/{}", 401, {}),
        ("/page{}", 404, {"referrer": "https://example.org/"}),
        ("/page{}", 404, {"agent": "ExampleBot/1.0"}),
    ],
)
def test_what_never_leads_to_one(log, target, status, more):
    for n in range(30):
        log.request(n, SOURCE, target.format(n), status, **more)
    assert log.decisions() == []


def test_a_slow_scanner_is_remembered(log):
    for n in range(5):
        log.request(n * 12 * HOUR, SOURCE, "/.env", 404)
    assert log.blocked() == {SOURCE: 12 * HOUR}


def test_ordinary_use_makes_up_for_stale_links_and_daily_typos(log):
    for n in range(100):
        log.request(2 * n, SOURCE, f"/old{n}", 404)
        log.request(2 * n + 1, SOURCE, f"/page{n}")
    for day in range(1, 15):
        for n, status in enumerate([200, 200, 302]):
            log.request(day * 24 * HOUR + 10 * n, SOURCE, "POST /wp-login.php", status)
        for n in range(3):
            log.request(day * 24 * HOUR + 30 + n, SOURCE, f"/wp-admin/{n}")
    assert log.decisions() == []


@pytest.mark.parametrize("guess", [("POST /wp-login.php", 200), ("/private/", 401, "ann")])
def test_a_guesser_cannot_hide_behind_served_pages_or_made_up_logins(log, guess):
    for n in range(40):
        log.request(2 * n, SOURCE, *guess)
        log.request(2 * n + 1, SOURCE, "/", 200, "ann")
    assert SOURCE in log.blocked()


def test_a_made_up_web_login_excuses_no_ssh_failure(log):
    for n in range(3):
        log.ssh(10 * n, SOURCE)
        for k, user in enumerate(["root", "ann", "bob", "eve"]):
            log.request(10 * n + k + 1, SOURCE, user=user)
    assert log.blocked() == {SOURCE: 20}


@pytest.mark.parametrize("served_before", [True, False])
def test_a_deployment_that_breaks_the_site_blames_nobody(log, served_before):
    for n in range(12 * served_before):
        log.request(n, "192.0.2.1", f"/shop/{n}.php")
    for visitor in range(20):
        for n in range(12):
            log.request(100 + 30 * n + visitor, f"192.0.2.{visitor + 2}", f"/shop/{n}.php", 404)
    assert log.decisions() == []


@pytest.mark.parametrize(("missed", "blocked"), [(12, 2), (200, 5)])
def test_a_crowd_excuses_a_broken_page_but_not_a_shared_word_list(log, missed, blocked):
    for visitor in range(5):
        source = f"192.0.2.{visitor + 1}"
        log.request(300 * visitor, source, "/")
        for n in range(missed):
            log.request(300 * visitor + 1 + n, source, f"/parts/{n}.php", 404)
    assert len(log.blocked()) == blocked  # the first two have no crowd to speak for them


@pytest.mark.parametrize("catch_all", [False, True])
def test_a_path_that_the_site_serves_is_no_probe_unless_it_serves_any(new_log, catch_all):
    past, now = new_log(), new_log()
    for n in range(30):
        past.request(n * HOUR, f"192.0.2.{n + 1}", "/code/.git/HEAD")
        past.request(n * HOUR + 1, f"203.0.113.{n + 1}", f"/{n}/.env", 200 if catch_all else 404)
        now.request(n, SOURCE, "/code/.git/HEAD")
    assert bool(now.blocked(learn(past.events, per="source"))) == catch_all
