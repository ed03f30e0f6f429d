"""The formats against what real nginx, Postfix and Dovecot write, on the loopback of a namespace of their own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tocsin.logs import read_events

CLIENT, BYSTANDER = "127.0.0.7", "192.0.2.99"
FILES = {
    "users": "ann:{PLAIN}right\n",
    "www/private/index.html": "hello",
    "nginx.conf": """
        pid {d}/nginx.pid; error_log {d}/error.log; events {}
        http { access_log {d}/access.log; server { listen 127.0.0.1:80; root {d}/www;
            location /private/ { auth_basic x; auth_basic_user_file {d}/users; } } }
    """,
    "dovecot.conf": """
        base_dir = {d}/run
        state_dir = {d}/run
        log_path = {d}/dovecot.log
        protocols = imap
        listen = 127.0.0.1
        ssl = no
        disable_plaintext_auth = no
        auth_failure_delay = 0
        login_trusted_networks = 127.0.0.0/8
        mail_location = maildir:{d}/mail
        passdb {
          driver = passwd-file
          args = {d}/users
          default_fields = nodelay=y
        }
        userdb {
          driver = static
          args = uid=nobody gid=nogroup
        }
        service anvil {
          unix_listener anvil-auth-penalty {
            mode = 0
          }
        }
        service auth {
          unix_listener {d}/auth {
            mode = 0666
          }
        }
    """,
    "postfix/main.cf": """
        compatibility_level = 3.6
        myhostname = mx.example.org
        queue_directory = {d}/queue
        data_directory = {d}/data
        maillog_file_prefixes = {d}
        maillog_file = {d}/postfix.log
        inet_protocols = ipv4
        mynetworks = 127.0.0.1
        alias_maps =
        local_recipient_maps =
        smtpd_peername_lookup = no
        smtpd_sasl_auth_enable = yes
        smtpd_sasl_type = dovecot
        smtpd_sasl_path = {d}/auth
    """,
    "postfix/master.cf": """
        127.0.0.1:25 inet n - n - - smtpd
        postlog unix-dgram n - n - 1 postlogd
        rewrite unix - - n - - trivial-rewrite
        cleanup unix n - n - 0 cleanup
        anvil unix - - n - 1 anvil
    """,
}
SCRIPT = """
ip link set lo up
nginx -e $1/error.log -c $1/nginx.conf; dovecot -c $1/dovecot.conf; postfix -c $1/postfix start
"$2" -c "$3" $1
chmod a+r $1/*.log
"""
VISITS = f"""
import base64, pathlib, socket, sys, time, urllib.parse
def talk(port, *lines):
    with socket.create_connection(("127.0.0.1", port), 20, ("{CLIENT}", 0)) as peer:
        replies = peer.makefile("rb")
        if port != 80:
            replies.readline()
        for line in lines:
            peer.sendall(line.encode() + b"\\r\\n")
            while replies.readline()[3:4] == b"-":
                pass
def coded(text):
    return base64.b64encode(text.encode()).decode()
for login in ("ann:wrong", 'a" [b], client {BYSTANDER}:wrong', "ann:right"):
    talk(80, f"GET /private/ HTTP/1.0\\r\\nAuthorization: Basic {{coded(login)}}\\r\\n")
talk(80, "\\x16\\x03\\x01")
forged = '\\n2026/03/09 10:00:01 [error] 1#1: *1 user "a": password mismatch, client: {BYSTANDER}, server: x\\n'
talk(80, f"GET /x{{urllib.parse.quote(forged)}} HTTP/1.0\\r\\n")
talk(143, 'a LOGIN ann wrong', 'a LOGIN ann wrong')
talk(143, 'a LOGIN "a>, rip={BYSTANDER}, " wrong')
talk(143, 'a LOGIN ann right')
talk(25, "EHLO [{BYSTANDER}]", "AUTH PLAIN " + coded("\\0ann\\0wrong"), "MAIL FROM:<>", "RCPT TO:<b@example.net>")
talk(25, "EHLO a", "AUTH PLAIN " + coded("\\0ann\\0right"), "MAIL FROM:<>", "RCPT TO:<b@example.net>")
for name, text, times in (("postfix", "disconnect", 2), ("dovecot", "rip={CLIENT}", 3)):
    for _ in range(200):
        time.sleep(0.05 * (pathlib.Path(sys.argv[1], name + ".log").read_text().count(text) < times))
"""


@pytest.fixture(scope="module")
def logs(need):
    need("nginx", "nginx-light"), need("postfix", "postfix"), need("dovecot", "dovecot-imapd")
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("Postfix and Dovecot start only as root")
    root = ["sudo"] if os.geteuid() else []
    folder = Path(tempfile.mkdtemp(prefix="tocsin-"))  # the daemons' own accounts must be able to reach it
    folder.chmod(0o755)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(map(str.strip, text.replace("{d}", str(folder)).split("\n"))))
    (folder / "queue").mkdir()
    # The daemons end with the namespace's first process.
    inside = ["unshare", "--net", "--pid", "--fork", "--kill-child", "sh", "-ec", SCRIPT, "sh"]
    try:
        subprocess.run([*root, *inside, folder, sys.executable, VISITS], check=True, timeout=90)
        yield {path.stem: read_events(path) for path in folder.glob("*.log")}
    finally:
        subprocess.run([*root, "rm", "-r", folder], check=True)


def outcomes(events):
    return events.drop_nulls("outcome").select("outcome", "count").rows()


def test_nginx(logs):
    assert outcomes(logs["access"]) == [("failure", 1), ("failure", 1), ("success", 1)]
    assert logs["access"]["method"].to_list() == ["GET", "GET", "GET", None, "GET"]
    assert outcomes(logs["error"].filter(source=CLIENT)) == [("failure", 1), ("failure", 1)]


def test_dovecot(logs):
    assert sorted(outcomes(logs["dovecot"])) == [("failure", 1), ("failure", 2), ("success", 1)]


def test_postfix(logs):
    assert logs["postfix"]["signature"].str.strip_prefix("postfix: ").to_list() == [
        "Login failed",
        "Relay refused",
        "Login",
    ]


def test_no_text_of_the_clients_moves_the_blame(logs):
    for events in logs.values():
        assert set(events.filter(spoofable=False)["source"]) == {CLIENT}
