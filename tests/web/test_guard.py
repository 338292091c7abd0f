import socket
import stat

import pytest
import urllib3

from tests.support.commands import TONEWHEEL_SYNC, run
from tests.web.serving import served
from tests.web.world import track_named
from tonewheel.device.history.log import History
from tonewheel.sync.web.app import create_app
from tonewheel.sync.web.guard import Guard


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8765", "LOCALHOST", "127.0.0.1:1", "[::1]:8765")),
        *(
            (host, 403)
            for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org")
        ),
    ],
)
def test_only_this_machines_names_are_answered(client, host, status):
    for path in ("/", "/api/wheel", "/static/site.css"):
        with client.get(path, headers={"Host": host}) as reply:
            assert reply.status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://example.org"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "empty"},
    ],
)
def test_another_site_can_neither_read_nor_write(client, full, headers):
    track = track_named(full, "Formatflac").id
    assert client.get(f"/covers/{track}", headers=headers).status_code == 403
    assert client.post("/api/ban", json={"track": track}, headers=headers).status_code == 403
    with History(full) as history:
        assert not history.banned()


def test_a_link_may_be_followed_but_a_form_writes_nothing(client, full):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=link).status_code == 200
    body = f'{{"track": {track_named(full, "Formatflac").id}}}'
    assert client.post("/api/ban", data=body, content_type="text/plain").status_code == 415
    assert client.get("/api/ban").status_code == 405


def test_every_reply_carries_the_strict_policy(client):
    for path in ("/", "/nowhere", "/api/wheel", "/covers/at/0"):
        headers = client.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_a_token_is_demanded_wherever_another_machine_could_ask(home):
    for host in ("127.0.0.1", "127.0.0.2", "::1", "localhost"):
        assert Guard.for_host(home, host).token is None
    tokens = {Guard.for_host(home, host).token for host in ("0.0.0.0", "::", "192.0.2.7", "pi.lan")}
    assert tokens == {Guard.for_host(home, "127.0.0.1", ["proxy.lan"]).token} != {None}
    assert stat.S_IMODE((home.kept / "web-token").stat().st_mode) == 0o600
    (home.kept / "web-token").write_text("")
    renewed = Guard.for_host(home, "0.0.0.0").token
    assert renewed not in tokens and len(renewed) >= 32


def test_off_loopback_every_route_needs_the_token(full):
    guard = Guard.for_host(full, "0.0.0.0")
    app = create_app(full, guard)
    client, urls = app.test_client(), app.url_map.bind("")
    for rule in app.url_map.iter_rules():
        for method in rule.methods:
            path = urls.build(rule.endpoint, dict.fromkeys(rule.arguments, 1), method)
            for headers in ({}, {"Authorization": "Bearer wröng"}):
                assert (
                    client.open(f"{path}?token=x", method=method, headers=headers).status_code
                    == 401
                )
    bearer = {"Authorization": f"Bearer {guard.token}"}
    assert client.get("/api/wheel", headers=bearer).status_code == 200
    assert client.get("/api/wheel", headers=bearer | {"Host": "example.org"}).status_code == 403


def test_serve_prints_an_address_that_admits_a_browser(full, browser):
    with served(full, "--token") as addresses, browser.new_context() as window:
        page, bare = window.new_page(), addresses["pages"].partition("?")[0]
        assert page.goto(bare).status == 401
        page.goto(addresses["pages"])
        assert page.url == bare
        assert page.goto(f"{bare}genres").status == 200
        assert page.evaluate("document.cookie") == ""
        certificate = next(full.kept.glob("*.pem"))
        lan = urllib3.PoolManager(ca_certs=str(certificate), assert_hostname=False)
        assert lan.request("POST", addresses["players"] + "/hello").status == 401


def test_a_port_in_use_is_named(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        failed = run("serve", "--port", port, program=TONEWHEEL_SYNC, status=1)
    assert f"port {port} of 127.0.0.1: Address already in use." in failed.stderr
