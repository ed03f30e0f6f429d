"""A desk behind a real nginx, which adds TLS and a path prefix, on loopback."""

import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tocsin.console import server
from tocsin.console.invitations import invite
from tocsin.core.tables import read_table

CONFIG = """
pid nginx.pid; daemon off; master_process off; events {{}}
http {{
  access_log access.log;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /triage/ {{ proxy_pass {desk}; }}
  }}
}}
"""


@pytest.fixture
def proxy(need, served, tmp_path):
    nginx, openssl = need("nginx", "nginx-light"), need("openssl", "openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    subprocess.run([openssl, *request.split()], cwd=tmp_path, check=True, capture_output=True)
    with server.listen() as free:
        port = free.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(CONFIG.format(port=port, desk=served.url))
    with subprocess.Popen([nginx, "-p", tmp_path, "-e", "error.log", "-c", "nginx.conf"]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            assert process.poll() is None, (tmp_path / "error.log").read_text()
            yield f"https://127.0.0.1:{port}/triage"
        finally:
            process.terminate()


def test_people_label_and_export_through_a_tls_proxy(served, proxy, browser, tmp_path):
    ana, lead = invite(served.desk.project, ["ana", "lead"], proxy)
    with browser.new_context(ignore_https_errors=True) as context:
        page, replies = context.new_page(), []
        page.on("response", lambda reply: replies.append(reply))
        page.goto(ana.link)
        page.get_by_role("button", name="ham").click()
        expect(page.locator("#count")).to_have_text("You have answered 1.")
        page.goto(lead.link)
        with page.expect_download() as download:
            page.click("text=Download answers.csv")
        assert read_table(download.value.path()).select("analyst", "label").rows() == [("ana", "ham")]
        page.click("text=HTTP API")
        expect(page.locator("main")).to_contain_text("POST /api/answers")
        assert all(reply.ok and reply.url.removeprefix("blob:").startswith(proxy) for reply in replies)
    log = (tmp_path / "access.log").read_text()
    assert "POST /triage/api/answers" in log
    assert ana.token not in log
