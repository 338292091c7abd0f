import json
import queue
import socket
import stat
from contextlib import ExitStack

import pytest

from tests.support.commands import run
from tests.support.waiting import PATIENCE
from tonewheel.device.controls.remote import is_playing, tell
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import Goto, Next, Status, Turn
from tonewheel.device.playback.events import Ended, Notice
from tonewheel.device.playback.inputs import socket as server
from tonewheel.device.playback.inputs.socket import serving, socket_path


class Player:
    def __init__(self, home, stack):
        self.home, self.stack, self.commands = home, stack, queue.SimpleQueue()
        self.publish = stack.enter_context(serving(home, self.commands.put))

    def connect(self):
        client = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        client.settimeout(PATIENCE)
        client.connect(str(socket_path(self.home)))
        return client, self.stack.enter_context(client.makefile("rb"))

    def attach(self):
        client, lines = self.connect()
        client.sendall(b"status\n")
        assert self.take(1) == [Status()]
        return client, lines

    def take(self, count):
        return [self.commands.get(timeout=PATIENCE) for _ in range(count)]


@pytest.fixture
def player(tmp_path):
    with ExitStack() as stack:
        yield Player(Home(tmp_path / ("long" * 50)), stack)


def test_only_the_owner_can_reach_it_and_nothing_is_put_in_the_home(player):
    path = socket_path(player.home)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    assert not player.home.path.exists()


def test_lines_become_commands_however_they_are_split(player):
    client, lines = player.connect()
    for piece in (b"ne", b"xt\r\n\nturn -3\ngoto caf\xc3", b"\xa9\nnext"):
        client.sendall(piece)
    client.shutdown(socket.SHUT_WR)
    assert player.take(4) == [Next(), Turn(-3), Goto("café"), Next()]
    player.publish(Ended())
    assert json.loads(lines.readline()) == {"event": "ended"}


@pytest.mark.parametrize(
    ("line", "cause"), [(b"nxet\n", "mean 'next'"), (b"x" * 40_000, "at most")]
)
def test_a_bad_line_is_refused_to_its_sender_alone(player, line, cause):
    _, bystander = player.attach()
    client, lines = player.connect()
    client.sendall(line)
    assert cause in json.loads(lines.readline())["message"]
    player.publish(Ended())
    assert json.loads(bystander.readline()) == {"event": "ended"}


def test_a_slow_client_misses_nothing_and_a_stuck_one_is_dropped(player):
    (_, slow), (_, stuck) = player.attach(), player.attach()
    messages = [f"{number:500}" for number in range(1000)]
    for _ in range(5):
        for message in messages:
            player.publish(Notice(message))
        assert [json.loads(slow.readline())["message"] for _ in messages] == messages
    assert len(stuck.readlines()) < 5000


def test_clients_are_limited_and_those_that_leave_make_room(player, monkeypatch):
    monkeypatch.setattr(server, "MAX_CLIENTS", 3)
    staying = [player.attach(), player.attach()]
    for _ in range(10):
        for end in player.attach():
            end.close()
        staying[0][0].sendall(b"next\n")
        assert player.take(1) == [Next()]
        staying[0][0].sendall(b"next\n")
        assert player.take(1) == [Next()]
    player.attach()
    assert "3 clients" in json.loads(player.connect()[1].readline())["message"]


def test_a_killed_players_socket_is_no_obstacle(home):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(socket_path(home)))
    assert "No player" in run("control", "next", status=1).stderr
    with ExitStack() as stack:
        Player(home, stack).attach()
    assert not socket_path(home).exists()


def test_a_folder_that_others_can_enter_is_not_used(home, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(server, "_FOLDER", tmp_path)
    tmp_path.chmod(0o755)
    with serving(home, print) as publish:
        publish(Ended())
        assert not list(tmp_path.iterdir())
    assert "not a private folder" in caplog.text
    tell(home, "reload")
    assert not is_playing(home)


def test_control_names_a_wrong_command(home):
    assert "Did you mean 'volume'" in run("control", "volum", "-5", status=2).stderr
