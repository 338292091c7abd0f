import datetime
import gzip
import math
import ssl
import time
import tracemalloc
from email.utils import formatdate
from itertools import pairwise

import certifi
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.fetch.network import LOOPBACK, redirect
from tonewheel.device.sync_settings import FetchSettings
from tonewheel.sync.fetch import services, transport
from tonewheel.sync.fetch.client import Client, Service
from tonewheel.sync.fetch.jobs import RateLimiter, RequestLog, ServiceDown
from tonewheel.sync.fetch.transport import FetchError, FetchRefused

LIMIT = 100_000


@pytest.fixture
def new_client(home, clock):
    with RequestLog(home, write=True) as log:
        yield lambda *allowed: Client(
            FetchSettings(contact="me@example.org", private_hosts=allowed),
            RateLimiter(log, clock, math.inf),
        )


def site(serve, **files):
    return serve(lambda request: files.get(request.path[1:].removesuffix(".txt")))


def gaps(server):
    return [later.time - earlier.time for earlier, later in pairwise(server.requests)]


def test_a_service_s_interval_holds_across_runs(serve, new_client):
    server = serve(lambda request: "yes")
    for _ in range(3):
        assert new_client().ask(Service("S", server.url, 1.5), "/a") == b"yes"
    assert gaps(server) == [1.5, 1.5]


@pytest.mark.parametrize(("asked", "gap"), [("40", 40), ("date", 60), ("soon", 2), ("nan", 2)])
def test_retry_after(serve, new_client, clock, asked, gap):
    server = serve(lambda request: "yes")
    header = formatdate(clock.now + 60, usegmt=True) if asked == "date" else asked
    server.first = [(429, {"Retry-After": header}, "")]
    assert new_client().ask(Service("S", server.url, 1), "/a") == b"yes"
    assert gaps(server) == [gap]


def test_a_long_pause_is_kept_by_the_next_run_too(serve, new_client, clock):
    server = serve(lambda request: "yes")
    server.first = [(429, {"Retry-After": "3600"}, "")]
    service = Service("S", server.url, 1)
    for client in (new_client(), new_client()):
        with pytest.raises(ServiceDown):
            client.ask(service, "/a")
        assert client.down == {"S": "S asks for a pause of 60 minutes."}
    assert len(server.requests) == 1
    clock.sleep(3600)
    assert new_client().ask(service, "/a") == b"yes"


def test_a_busy_service_is_asked_ever_more_slowly_and_then_left_alone(serve, new_client):
    server, client = serve(lambda request: (503, {}, "")), new_client()
    for error in (FetchError, FetchError, FetchError, ServiceDown):
        with pytest.raises(error):
            client.ask(Service("S", server.url, 1), "/a")
    assert gaps(server) == [2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8]


def test_only_services_learn_the_contact(serve, new_client):
    other = site(serve, page="yes")
    server, client = serve(lambda request: redirect(f"{other.url}/page")), new_client(other.place)
    client.ask(Service("S", server.url, 1), "/a")
    client.crawler.visit(f"{other.url}/page", LIMIT)
    assert server.requests[0].headers["User-Agent"].endswith("( me@example.org )")
    assert [request.headers["User-Agent"].count("@") for request in other.requests] == [0, 0, 0]


@pytest.mark.parametrize("host", [LOOPBACK, "inside.test", "2130706433", "0x7f.1", "127.1"])
def test_no_link_or_redirect_leads_to_a_private_address(serve, new_client, fence, host):
    inside = site(serve, secret="secret")
    fence.names["inside.test"] = [LOOPBACK]
    url = f"http://{host}:{inside.port}/secret"
    outside, sly = site(serve, page=redirect(url)), site(serve, robots=redirect(url))
    client = new_client(outside.place, sly.place)
    for link in (url, f"{outside.url}/page", f"{sly.url}/page"):
        with pytest.raises(FetchRefused, match="private address"):
            client.crawler.visit(link, LIMIT)
    with pytest.raises(FetchRefused, match="private address"):
        client.ask(Service("S", outside.url, 1), "/page")
    assert inside.requests == []


def test_a_name_is_looked_up_once_for_each_request(serve, new_client, fence):
    server = site(serve, page="yes")
    fence.names["blog.test"] = [LOOPBACK]
    place = f"blog.test:{server.port}"
    assert new_client(place).crawler.visit(f"http://{place}/page", LIMIT).body == b"yes"
    assert [request.headers["Host"] for request in server.requests] == [place, place]
    assert fence.looked_up == ["blog.test", "blog.test"]


def test_robots_txt_holds_for_links_and_redirects(serve, new_client):
    rules = "\ufeffUser-agent: tonewheel\nDisallow: /*cret$\nCrawl-delay: 7\n"
    server = site(serve, robots=rules, page="yes", moved=redirect("/secret"), secret="no")
    client = new_client(server.place)
    assert client.crawler.visit(f"{server.url}/page", LIMIT).body == b"yes"
    for path in ("secret", "moved"):
        with pytest.raises(FetchRefused, match=r"robots\.txt"):
            client.crawler.visit(f"{server.url}/{path}", LIMIT)
    assert (server.paths, gaps(server)) == (["/robots.txt", "/page", "/moved"], [7, 7])


@pytest.mark.parametrize("status", [429, 500])
def test_a_robots_txt_that_cannot_be_read_forbids_all(serve, new_client, status):
    server = site(serve, robots=(status, {}, ""), page="no")
    client = new_client(server.place)
    for _ in range(2):
        with pytest.raises(FetchError, match=r"robots\.txt"):
            client.crawler.visit(f"{server.url}/page", LIMIT)
    assert server.paths == ["/robots.txt"]


def test_a_site_s_retry_after_is_kept(serve, new_client):
    server = site(serve, page=(429, {"Retry-After": "600"}, ""), other="no")
    client = new_client(server.place)
    for path in ("page", "other"):
        with pytest.raises(FetchError):
            client.crawler.visit(f"{server.url}/{path}", LIMIT)
    assert server.paths == ["/robots.txt", "/page"]


def endless(stream):
    stream.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while True:
        stream.write(bytes(10_000))


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda: bytes(LIMIT + 1), "larger than 0.1 MB"),
        (lambda: endless, "larger than"),
        (lambda: (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(50_000_000))), "larger"),
        (lambda: (200, {"Content-Encoding": "gzip"}, b"no gzip"), "garbled"),
        (lambda: (200, {"Content-Length": 500}, b"short"), "cut short"),
        (lambda: lambda stream: stream.write(b"no http\r\n"), "garbled"),
        (lambda: redirect("/page"), "more than 5 times"),
        (lambda: redirect("file:///x"), "no plain web address"),
    ],
)
def test_bad_replies_fail_in_little_memory(serve, new_client, reply, message):
    server = site(serve, page=reply())
    client = new_client(server.place)
    tracemalloc.start()
    try:
        with pytest.raises(FetchError, match=message):
            client.crawler.visit(f"{server.url}/page", LIMIT)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_gzip_is_undone(serve, new_client):
    server = site(serve, page=(200, {"Content-Encoding": "gzip"}, gzip.compress(b"yes")))
    assert new_client(server.place).crawler.visit(f"{server.url}/page", LIMIT).body == b"yes"


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_reply_that_trickles_is_cut_off(serve, new_client, monkeypatch, start):
    def trickle(stream):
        stream.write(start)
        while True:
            stream.write(b"x")
            time.sleep(0.02)

    server = serve(lambda request: trickle)
    monkeypatch.setattr(transport, "REPLY_SECONDS", 0.1)
    with pytest.raises(FetchError, match="took too long"):
        new_client().ask(Service("S", server.url, 1), "/a")


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate for secure.test that the client trusts."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=secure.test"), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("secure.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "secure.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.write_bytes(certificate.public_bytes(pem) + private)
    monkeypatch.setattr(certifi, "where", lambda: str(file))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    transport._tls.cache_clear()
    yield context
    transport._tls.cache_clear()


def test_a_certificate_must_be_for_the_name(serve, new_client, fence, tls):
    server, client = serve(lambda request: "yes", tls), new_client()
    fence.names = {"secure.test": [LOOPBACK], "other.test": [LOOPBACK]}
    assert client.ask(Service("S", f"https://secure.test:{server.port}", 1), "/a") == b"yes"
    with pytest.raises(ServiceDown):
        client.ask(Service("O", f"https://other.test:{server.port}", 1), "/a")
    assert "bad certificate" in client.down["O"]
    assert len(server.requests) == 1


def test_similar_artists_without_a_name_are_left_out(serve, new_client):
    rows = [{"name": name, "score": 1} for name in (None, "A", " ", "None")] + [{"score": 2}]
    client = new_client()
    client.settings = FetchSettings(listenbrainz_url=serve(lambda request: rows).url)
    assert services.listenbrainz(client, "an ID") == ("A", "None")


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_looks_up_a_service(serve, new_client, fence, monkeypatch, variable):
    proxy = serve(lambda request: "yes")
    monkeypatch.setenv(variable, f"me:p%40ss@{proxy.place}")
    assert new_client().ask(Service("S", "http://far.test", 1), "/a") == b"yes"
    (request,) = proxy.requests
    assert (request.target, request.headers["Host"]) == ("http://far.test/a", "far.test")
    assert request.headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
    assert not fence.looked_up


def test_https_is_tunnelled(serve, new_client, monkeypatch, tls):
    proxy = serve(lambda request: "yes")
    proxy.tunnel_tls = tls
    monkeypatch.setenv("https_proxy", f"http://me:secret@{proxy.place}/")
    assert new_client().ask(Service("S", "https://secure.test", 1), "/a") == b"yes"
    tunnel, inner = proxy.requests
    assert (tunnel.method, tunnel.target, inner.target) == ("CONNECT", "secure.test:443", "/a")
    assert "Proxy-Authorization" in tunnel.headers and "Proxy-Authorization" not in inner.headers


def test_a_proxy_leaves_the_guard_shut(serve, new_client, fence, monkeypatch):
    proxy = serve(lambda request: "yes")
    monkeypatch.setenv("http_proxy", proxy.url)
    fence.names = {"inner.test": [LOOPBACK], "outer.test": ["11.22.33.44"]}
    with pytest.raises(FetchRefused, match="private address"):
        new_client().crawler.visit("http://inner.test/", LIMIT)
    with pytest.raises(FetchError):
        new_client().crawler.visit("http://unknown.test/", LIMIT)
    assert not proxy.requests
    assert new_client().crawler.visit("http://outer.test/a", LIMIT).body == b"yes"
    assert [each.target for each in proxy.requests[-2:]] == ["11.22.33.44:80", "/a"]
    assert proxy.requests[-1].headers["Host"] == "outer.test"


def test_no_proxy_and_loopback_go_direct(serve, new_client, fence, monkeypatch):
    proxy, server = serve(lambda request: "proxy"), serve(lambda request: "direct")
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "other.test, .lan.test")
    fence.names = {"nas.lan.test": [LOOPBACK]}
    for url in (server.url, f"http://nas.lan.test:{server.port}"):
        assert new_client().ask(Service("S", url, 1), "/a") == b"direct"


@pytest.mark.parametrize(("scheme", "cause"), [("socks5", "must have the form"), ("http", "407")])
def test_an_unusable_proxy_is_named_and_not_bypassed(serve, new_client, monkeypatch, scheme, cause):
    proxy, client = serve(lambda request: "yes"), new_client()
    proxy.first = [407, 407]
    monkeypatch.setenv("https_proxy", f"{scheme}://me:secret@{proxy.place}")
    with pytest.raises(ServiceDown):
        client.ask(Service("S", "https://secure.test", 1), "/a")
    assert cause in client.down["S"] and "secret" not in client.down["S"]
