"""`watch --enforce` with a real nginx behind a proxy, on the loopback of a network namespace of its own."""

import json
import os
import subprocess
import sys

import pytest

PROXY, SCANNER, VISITOR = "127.0.0.1", "198.51.100.7", "192.0.2.50"
NGINX = """
user root; pid nginx.pid; daemon off; events {}
http {
    log_format main '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                    '"$http_referer" "$http_user_agent" "$http_x_forwarded_for"';
    access_log access.log main;
    include deny.conf;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {
        listen 127.0.0.1:80;
        if ($tocsin_denied) { return 403; }
        location = / { return 200; }
        location / { return 404; }
    }
}
"""
SCRIPT = f"""
import http.client, json, subprocess, time
from tocsin.respond.live import State, WatchConfig, Watcher

nginx = ["nginx", "-p", ".", "-e", "error.log", "-c", "nginx.conf"]
settings = dict(proxies=["{PROXY}"], metrics=None, deny_list=dict(file="deny.conf", reload=[*nginx, "-s", "reload"]))

def status(chain, path="/"):
    connection = http.client.HTTPConnection("127.0.0.1")
    try:
        connection.request("GET", path, headers={{"X-Forwarded-For": chain}})
        return connection.getresponse().status
    except OSError:
        return None

def settled(wanted, step=lambda: None):
    # Just after a reload, old and new workers both answer, so one right answer is not enough.
    deadline, run = time.monotonic() + 60, 0
    while run < 20 and time.monotonic() < deadline:
        run = run + 1 if status("{SCANNER}") == wanted else 0
        step()
        time.sleep(0.05)
    return status("{SCANNER}"), status("{VISITOR}")

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
subprocess.Popen(nginx)
seen = [settled(200)]
with Watcher("builtin", "access.log", config=WatchConfig(**settings), state="state", enforce=True) as watcher:
    for _ in range(4):
        status("{VISITOR}, {SCANNER}", "/.env")
    seen.append(settled(403, watcher.poll))
    watcher.poll(), watcher.poll()
    with State("state") as state:
        state.unblock("{SCANNER}")
    seen.append(settled(200, watcher.poll))
print(json.dumps(seen))
"""


def test_nginx_refuses_the_client_behind_a_proxy_until_it_is_unblocked(need, tmp_path):
    need("nginx", "nginx-light"), need("nft", "nftables")
    (tmp_path / "nginx.conf").write_text(NGINX)
    (tmp_path / "deny.conf").write_text("geo $tocsin_denied { default 0; }")
    inside = ["unshare", "--net", "--pid", "--fork", "--kill-child"]  # nginx ends with the script
    root = ["sudo", "--preserve-env"] * bool(os.geteuid())
    if root and not os.environ.get("CI"):
        pytest.skip("nginx's workers start only as root")
    done = subprocess.run(
        [*root, *inside, sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[200, 200], [403, 200], [200, 200]]
