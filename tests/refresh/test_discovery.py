"""Finding the home computer. Whatever may send multicast runs in a network namespace of its own."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.doctor.test_installation import without
from tests.refresh.helpers import assert_consistent
from tests.refresh.test_lan import new_code
from tests.support.commands import TONEWHEEL_SYNC, run
from tests.support.needs import lacking, program
from tests.support.waiting import PATIENCE
from tonewheel.device.delivery import discovery
from tonewheel.device.delivery.link import Link, Unreachable, pair, paired_link, save_pairing
from tonewheel.device.delivery.pull import pull
from tonewheel.device.home import Home
from tonewheel.sync.lan.access import Access, server_fingerprint
from tonewheel.sync.lan.server import lan_sync

# A search lasts until it succeeds, unless a test cuts it short with one of the two below.
PLAYER = """
from tonewheel.device.cli import main
from tonewheel.device.delivery import discovery
discovery._SEARCH_SECONDS = discovery._PATIENCE_SECONDS = {patience}
{haste}
main()
"""
HASTY = "discovery._SEARCH_SECONDS = 2.5"
HASTY_ONCE_ANSWERED = f"""
browsing = discovery._browsing
discovery._browsing = lambda found: browsing(lambda url: (found(url), exec({HASTY!r})))
"""
# It claims to know every code, and announces a silent port, loopback and no address at all.
IMPOSTOR = """
import socket, sys, zeroconf
from tonewheel.device.delivery.discovery import SERVICE
from tonewheel.device.delivery.manifest import PairingReply
from tonewheel.device.home import Home
from tonewheel.sync.lan import access, server
access.Access.admit = lambda *_: PairingReply("token", "made up")
silent = socket.create_server(("10.9.0.1", 9001))
responder = zeroconf.Zeroconf(["10.9.0.1"])
with server.lan_sync(Home.at(sys.argv[1]), "10.9.0.1", 9000):
    tricks = [("a", 9001, ["10.9.0.1"]), ("b", 9002, ["127.0.0.1"]), ("c", 1, [])]
    for name, port, addresses in tricks:
        if name in sys.argv[2]:
            service = zeroconf.ServiceInfo(
                SERVICE, f"{name}.{SERVICE}", port, parsed_addresses=addresses
            )
            responder.register_service(service, cooperating_responders=True)
    print(flush=True)
    sys.stdin.read()
"""


class Network:
    """A home computer and a player, each in a namespace, with one cable and no way out."""

    def __init__(self, stack):
        self.stack, self.ip = stack, program("ip")
        self.home, _ = self._namespace([program("unshare"), "--map-root-user", "--net"])
        self.player, pid = self._namespace([*self.home, "unshare", "--net"])
        self.configure(self.home, f"link add name lan type veth peer name lan netns {pid}")
        for side, number in ((self.home, 1), (self.player, 100)):
            address = f"address add 10.9.0.{number}/24 dev lan"
            self.configure(side, "link set lo up", "link set lan up", address)

    def _namespace(self, unshare):
        holder, line = self.start(*unshare, "sh", "-c", "echo; exec cat")
        if not line:
            lacking("needs network namespaces")
        enter = ["nsenter", "--preserve-credentials", "--user", "--net", f"--target={holder.pid}"]
        return enter, holder.pid

    def configure(self, side, *commands):
        subprocess.run([*side, self.ip, "-b", "-"], input="\n".join(commands).encode(), check=True)

    def start(self, *command):
        """Returns the process and its first line."""
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process, process.stdout.readline()

    def serve(self, home, host="0.0.0.0", port=8000):
        options = ["--home", home.path, "--host", host, "--port", str(port)]
        server, line = self.start(*self.home, *TONEWHEEL_SYNC, "--json", "serve", *options)
        assert json.loads(line)["players"]
        return server

    def impostor(self, folder, tricks):
        assert self.start(*self.home, sys.executable, "-c", IMPOSTOR, folder, tricks)[1]

    def pull(self, card, *options, status=0, haste=""):
        player = [*self.player, sys.executable, "-c", PLAYER.format(patience=PATIENCE, haste=haste)]
        return run("--home", card.path, "pull", *options, program=player, status=status)


@pytest.fixture
def network():
    with ExitStack() as stack:
        yield Network(stack)


def test_the_code_picks_the_home_and_the_certificate_finds_it_again(
    network, stocked, card, tmp_path
):
    neighbour = Home(tmp_path / "neighbour")
    new_code(neighbour)
    network.configure(network.home, *(f"address add 10.9.0.{n}/24 dev lan" for n in range(2, 8)))
    network.impostor(tmp_path / "impostor", "abc")
    network.serve(neighbour, port=7000)
    server = network.serve(stocked, "10.9.0.2")
    done = network.pull(card, "--code", new_code(stocked), "--tracks", 3)
    assert "Added: 3" in done.stdout and not done.stderr
    link = paired_link(card)
    assert (link.url, link.pinned) == ("https://10.9.0.2:8001", server_fingerprint(stocked))
    assert_consistent(card)
    with Access(neighbour) as access:  # it has seven addresses, and allows five guesses
        assert not access.paired() and access.value("SELECT guesses FROM code") <= 1

    server.terminate()
    server.wait()
    network.serve(neighbour, "10.9.0.2")  # it is given the old address
    network.serve(stocked, "10.9.0.3")
    assert "not the computer" in network.pull(card, link.url, status=1).stderr
    assert "Kept: 3" in network.pull(card).stdout
    assert paired_link(card).url == "https://10.9.0.3:8001"


def test_a_running_home_is_found_when_its_address_comes_late_or_changes(network, stocked, card):
    network.configure(network.home, "address flush dev lan")
    network.serve(stocked)
    options = ["--code", new_code(stocked), "--tracks", 2]
    assert discovery._RECHECK_SECONDS <= discovery._SEARCH_SECONDS / 2
    for address in ("10.9.0.5", "10.9.0.6"):
        network.configure(
            network.home, "address flush dev lan", f"address add {address}/24 dev lan"
        )
        network.pull(card, *options)
        assert paired_link(card).url == f"https://{address}:8001"
        options = []


def test_no_home_an_impostor_and_no_network(network, stocked, card, tmp_path):
    def failure(*options, haste=HASTY):
        (line,) = network.pull(card, *options, status=1, haste=haste).stderr.splitlines()
        return line

    network.serve(stocked, "127.0.0.1")
    code = new_code(stocked)
    assert "no pairing code" in failure("--code", "123")
    assert "not found on this network. Check that" in failure("--code", code)
    assert not card.path.exists()

    network.impostor(tmp_path / "impostor", "bc")
    said = failure("--code", code, haste=HASTY_ONCE_ANSWERED)
    assert "10.9.0.1:9000 doesn't know the code" in said and "127.0.0.1" not in said
    assert not (card.kept / "pairing.json").exists()

    save_pairing(card, Link("10.9.0.1:8001", server_fingerprint(stocked), "token"))
    assert "not found on this network" in failure()
    assert paired_link(card).url == "10.9.0.1:8001"
    network.configure(network.player, "link set lan down")
    assert "not connected to a network" in failure()


def test_nothing_is_announced_or_sought_for_a_home_on_loopback(stocked, card, monkeypatch):
    looks = []
    monkeypatch.setattr(discovery, "_interfaces", lambda: looks.append(1) or [])
    with lan_sync(stocked, "localhost") as url:
        pair(card, url, new_code(stocked))
    with pytest.raises(Unreachable):
        pull(card)
    assert not looks


def test_a_typed_address_needs_no_extra(stocked, card):
    def pull_without_zeroconf(*options):
        arguments = ["--home", str(card.path), "pull", *options]
        return without(["zeroconf"], f"from tonewheel.device.cli import main; main({arguments})")

    code = new_code(stocked)
    assert "Give the URL" in pull_without_zeroconf("--code", code)
    with lan_sync(stocked) as url:
        assert "Added: 2" in pull_without_zeroconf(url, "--code", code, "--tracks", "2")
        assert "Kept: 2" in pull_without_zeroconf()
