"""The guard, as a function of strings and against our own servers. Nothing else is connected to."""

import socket
from contextlib import suppress
from ipaddress import IPv6Address
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewheel.sync.fetch.transport import Address, FetchRefused, is_public, resolve

PRIVATE = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.0.0.100 192.168.1.1
198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1
64:ff9b:1::1 2001::1 2002:a00:1:: fc00::1 fe80::1%eth0 fec0::1 ff0e::1"""


@pytest.mark.parametrize("ip", PRIVATE.split())
def test_private_addresses(ip):
    assert not is_public(ip)


@pytest.mark.parametrize("ip", ["11.22.33.44", "172.32.0.1", "2a00:1::1", "64:ff9b::11.22.33.44"])
def test_public_addresses(ip):
    assert is_public(ip)


@given(st.ip_addresses(v=4, network="10.0.0.0/8") | st.ip_addresses(v=4, network="127.0.0.0/8"))
def test_wrapping_makes_no_address_public(ip):
    six_to_four = IPv6Address(0x2002 << 112 | int(ip) << 80)
    assert not any(map(is_public, [f"::ffff:{ip}", f"64:ff9b::{ip}", f"::{ip}", str(six_to_four)]))


def test_a_name_is_refused_if_any_of_its_addresses_is_private(fence):
    fence.names = {"good.test": ["11.22.33.44"], "mixed.test": ["11.22.33.44", "10.0.0.1"]}
    assert resolve(Address.of("http://good.test/"), private=False) == ["11.22.33.44"]
    with pytest.raises(FetchRefused, match="private address"):
        resolve(Address.of("http://mixed.test/"), private=False)


@pytest.mark.parametrize(
    "url",
    ["file:///x", "ftp://a.test/", "http://me:pw@a.test/", "http://", "//a.test", "http://[x"],
)
def test_only_plain_web_addresses_are_taken(url):
    with pytest.raises(FetchRefused):
        Address.of(url)


@given(st.text(), st.text())
def test_no_link_can_break_out_of_the_request_line(host, path):
    for url in (f"http://{host}/{path}", f"http://a.test/{path}\r\nX: y"):
        with suppress(FetchRefused):
            target = Address.of(url).target
            assert target.isascii() and target.isprintable() and " " not in target


def test_the_home_s_global_ipv6_addresses_are_private(monkeypatch):
    own = ["2a00:1:2:300::5", "2002:b16:212c::1", "fe80::1%eth0"]
    listed = [SimpleNamespace(family=socket.AF_INET6, address=ip) for ip in own]
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {"eth0": listed})
    at_home = ["2a00:1:2:300::5", "2a00:1:2:300::1", "2a00:1:2:301::9", "2002:b16:212c:1::7"]
    assert not any(map(is_public, at_home))
    assert is_public("2a00:1:3::1")
