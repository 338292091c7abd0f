"""The player as a server of MPD's protocol, with real clients and beside the real MPD."""

import asyncio
import os
import random
import shutil
import socket
import sys
from contextlib import ExitStack, closing

import mpd
import mpd.asyncio
import pytest
from mutagen.flac import FLAC, Picture

from tests.covers.pictures import picture
from tests.playback.players import LENGTH, TRACKS, MpdConnection, Running, log, mpd_port
from tests.playback.servers import Mpd
from tests.support.audio import write_song
from tests.support.commands import SILENTLY, TONEWHEEL, run, starting_with
from tests.support.needs import program
from tests.support.waiting import PATIENCE, eventually
from tonewheel.device.history.log import History
from tonewheel.device.playback.commands import Inbox
from tonewheel.device.playback.events import Notice
from tonewheel.device.playback.inputs.mpd.server import MAX_CLIENTS, mpd_input
from tonewheel.device.playback.state import PlaySettings
from tonewheel.device.playback.unattended import NO_MUSIC

ALBUM = [f"album 1/{number} song.flac" for number in range(3, 9)]
SONG = "album 2/5 song.flac"


class Served:
    def __init__(self, stack, *arguments, input="none", **options):
        self.stack = stack
        self.player = Running(*arguments, "--mpd-port", "0", input=input, **options)
        stack.callback(self.player.close)
        self.port = mpd_port(self.player)

    def bare(self):
        return self.stack.enter_context(closing(MpdConnection(self.port)))

    def client(self):
        client = mpd.MPDClient()
        client.timeout = client.idletimeout = PATIENCE
        client.connect("127.0.0.1", self.port)
        self.stack.callback(client.disconnect)
        return client

    def mpc(self, *arguments, status=0):
        address = ["--host", "127.0.0.1", "--port", self.port]
        done = run(*address, *arguments, program=[program("mpc")], status=status)
        return done.stdout.splitlines() if status == 0 else done.stderr


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *arguments, **options: Served(stack, *arguments, **options)


@pytest.fixture
def served(card, serve):
    """Time passes only when this player is told to `wait`."""
    return serve(input="stdin")


@pytest.fixture(scope="module")
def shared(scanned, tmp_path_factory):
    """One player for the tests that change nothing, with the real MPD on the same music."""
    folder = tmp_path_factory.mktemp("mpd")
    shutil.copytree(scanned, folder / "home")
    with ExitStack() as stack:
        served = Served(stack, "--home", folder / "home", input="stdin")
        real = stack.enter_context(Mpd(folder, folder / "home" / "music"))
        served.real = stack.enter_context(closing(MpdConnection(real.port)))
        served.ours = served.bare()
        yield served


def files(songs):
    return [song["file"] for song in songs]


@pytest.mark.parametrize(
    "request_",
    [
        *("ping", "listall", 'listall "album 1"', 'listallinfo "album 1"', 'lsinfo "album 2"'),
        *(f'lsinfo "{SONG}"', "lsinfo nowhere", "listall nowhere", "add nowhere", "addid nowhere"),
        *("list\tfile", "list artist", "list AlbumArtist", 'list album "Artist 12"', "list date"),
        *("list album group albumartist", "list title group album group genre", "list composer"),
        "list album group albumartist group musicbrainz_albumid group date",
        *('list album base "album 3"', "list artist group MUSICBRAINZ_ARTISTID"),
        *('list title genre "Genre 1" album "Album 1"', "list albumartistsort", "list nonsense"),
        *('find album "Album 1"', 'find album "album 1"', 'find date ""', f'find file "{SONG}"'),
        *('search title "SONG B"', "search any 12", "search file 2/5", "search title *"),
        *('search title "[a-z]"', "search genre 1 artist 2", "find title", "find nonsense x"),
        *("find track 3 sort -Title window 1:3", "search title song sort Artist window 20:30"),
        r'find "(Artist == \"Artist 12\")"',
        '''search "(title == 'SONG BU')"''',
        '''search "(any contains 'ALBUM 2')"''',
        '''find "((genre != 'Genre 1') AND (!(track == '1')) AND (base 'album 0'))"''',
        r'''find "(title == 'it\\'s')"''',
        *('find "(title == x)"', '''find "(title == 'x'"''', '''find "(title == 'x') y"'''),
        *("count group album", 'count genre "Genre 2"', "count title nothing"),
        *("count track 1 group genre", "play 99", "playid 9999", "delete 99", "setvol 101"),
        *("setvol loud", "pause 2", "nonsense", "status now", "find", 'find title "open'),
        *("idle nonsense", "tagtypes enable nonsense", "binarylimit 1", "password wrong"),
        *(f'readpicture "{SONG}" 0', f'albumart "{SONG}" 0', "noidle\nping", "idle mixer\nnoidle"),
        "command_list_ok_begin\nping\ncount track 1\ncommand_list_end",
        "command_list_begin\nping\ncount track 1\nplay 99\nping\ncommand_list_end",
        "command_list_begin\ncommand_list_end",
    ],
)
def test_the_answer_is_the_real_mpd_s(shared, request_):
    def essence(connection):
        connection.ask("idle mixer\nnoidle")
        *lines, last = connection.ask(request_)
        songs = [[]]
        for line in lines:
            if line.startswith("file: "):
                songs.append([])
            if not line.startswith(("Last-Modified: ", "Format: ")):
                songs[-1].append(line)
        is_ordered = request_.startswith(("list ", "count ", "command_"))
        if "sort " in request_:
            return list(map(sorted, songs)), last
        return (lines if is_ordered else sorted(sum(songs, []))), last.partition("}")[0]  # noqa: RUF017

    assert essence(shared.ours) == essence(shared.real)


def test_each_of_mpd_s_commands_is_served_or_refused_by_name(shared):
    ours, refused = (set(shared.ours.ask(word)[:-1]) for word in ("commands", "notcommands"))
    assert set(shared.real.ask("commands")[:-1]) <= ours | refused
    for name in (line.removeprefix("command: ") for line in refused):
        assert shared.ours.ask(name)[0].startswith(f"ACK [5@0] {{{name}}} ")


@pytest.mark.parametrize("word", ["add", "addid", "lsinfo", "load", "albumart", "readpicture"])
def test_no_name_leads_out_of_the_library(shared, scanned, word):
    for name in (scanned / "music" / SONG, "../kept/library.db", f"../music/{SONG}", "%2E%2E"):
        offset = " 0" * (word in ("albumart", "readpicture"))
        assert shared.ours.ask(f'{word} "{name}"{offset}')[0].startswith("ACK [50@0]")


def test_limits_are_named_and_leave_other_clients_alone(shared):
    assert "8,192 bytes" in shared.bare().ask("find title " + "x" * 8300)[0]
    assert shared.bare().ask("POST / HTTP/1.1\nping") == []
    assert shared.bare().ask("idle output\nping") == []
    assert "32 terms" in shared.ours.ask(f'find "{"(" * 4000}"')[0]
    assert "contains" in shared.ours.ask('''find "(title =~ 'a+')"''')[0]
    assert "UTF-8" in shared.ours.ask(b"find title \xff")[0]
    assert shared.ours.ask(f"search any {'ö' * 4000}") == ["OK"]
    long_list = "command_list_begin\n" + f"find title {'x' * 8181}\n" * 255 + "x" * 8000
    assert "2,097,152 bytes" in shared.bare().ask(long_list)[0]


def test_any_request_gets_an_answer_that_is_no_bug(served):
    connection, chance = served.bare(), random.Random(1)
    names = {line.split()[1] for line in connection.ask("commands")[:-1]}
    names = sorted(names - {"close", "idle", "password"})
    words = ["0", "1", "2", "-1", "+0", "1:", "0:3", "9" * 30, "1e308", "nan", '""', "/", "song"]
    words += [f'"{SONG}"', '"album 1"', "title", "group", "sort", "window", "Liked", "get", "("]
    for _ in range(1500):
        request = " ".join([chance.choice(names), *chance.choices(words, k=chance.randrange(4))])
        last = connection.ask(request)[-1]
        assert last == "OK" or (last.startswith("ACK [") and "[52@" not in last), (request, last)


def test_mpc_steers_the_player(card, served):
    mpc = served.mpc
    assert mpc("status")[1].startswith("[playing] #1/")
    assert "volume: 40%" in mpc("volume", "40")[-1]
    assert "volume: 45%" in mpc("volume", "+5")[-1]
    assert mpc("ls")[:4] == [f"album {number}" for number in range(4)]
    assert mpc("search", "title", "song cx") == [SONG]
    assert mpc("list", "album") == [f"Album {number}" for number in range(4)]
    assert "Liked" in mpc("lsplaylists")
    assert mpc("stats")[2].split() == ["Songs:", str(TRACKS)]
    mpc("clear")
    mpc("add", "album 1")
    assert mpc("-f", "%file%", "playlist") == ALBUM
    assert mpc("-f", "%file%", "play", "3")[0] == ALBUM[2]
    mpc("insert", SONG)
    assert mpc("-f", "%file%", "queued") == [SONG]
    assert mpc("next")[0] == "Artist 24 - Song cx"
    assert mpc("pause")[1].startswith("[paused]")
    assert "0:10/0:20" in mpc("seek", "50%")[1]
    mpc("move", "2", "3")
    mpc("del", "4")
    assert mpc("-f", "%file%", "playlist") == [SONG, ALBUM[4], ALBUM[3], *ALBUM[:2]]
    mpc("sticker", SONG, "set", "like", "2")
    assert mpc("sticker", SONG, "get", "like") == ["like=2"]
    assert mpc("toggle")[1].startswith("[playing]")
    assert mpc("-f", "%file%", "prev")[0] == ALBUM[2]
    assert mpc("-f", "%file%", "queued") == [SONG]
    mpc("crop")
    assert "random: on" in mpc("random", "on")[-1]
    assert "tonewheel scan" in mpc("update", status=1)
    assert len(mpc("stop")) == 1
    run("control", "quit")
    served.player.finish()
    assert {"skipped", "like"} <= {kind for kind, _ in log(card)}


def test_home_assistant_s_calls_choose_a_region_and_a_song(served):
    async def steer():
        client = mpd.asyncio.MPDClient()
        await client.connect("127.0.0.1", served.port)
        assert {"albumart", "readpicture"} <= set(await client.commands())
        region = (await client.listplaylists())[-1]["playlist"]
        wanted = list(await client.listplaylist(region))
        for fill, name, first in ((client.load, region, wanted[0]), (client.add, SONG, SONG)):
            await client.clear()
            assert (await client.status())["state"] == "stop"
            await fill(name)
            await client.play()
            assert (await client.currentsong())["file"] == first
        await client.seekcur(7.5)
        await client.repeat(0)
        await client.single(0)
        await client.pause(1)
        status = await client.status()
        assert (status["state"], status["elapsed"], status["time"]) == ("pause", "7.500", "8:20")
        await client.stop()
        assert (await client.status())["state"] == "stop"
        await client.play()
        assert (await client.status())["state"] == "play"
        client.disconnect()

    asyncio.run(steer())


def test_what_is_shown_as_next_plays_and_the_log_is_the_same(card, served):
    client = served.client()
    client.add(SONG)
    for _ in range(3):
        following = client.playlistinfo()[1]
        assert client.status()["nextsongid"] == following["id"]
        served.player.send(f"wait {LENGTH + 0.1}; status")
        served.player.expect("logged", kind="finished")
        served.player.expect("layout")
        assert client.currentsong() == following | {"pos": "0"}
    client.next()
    served.player.finish()
    assert [kind for kind, _ in log(card)] == ["finished"] * 3 + ["skipped"]


def test_ids_and_plchanges_follow_any_edits(served):
    """The model is a plain list. The client's copy is kept up only by `plchanges`."""
    client, chance = served.client(), random.Random(0)
    client.clear()
    model = [(client.addid(song), song) for song in ALBUM]
    client.play(0)
    copy, version = [], 0
    for _ in range(150):
        one, other = (chance.randrange(1, len(model)) for _ in range(2))
        match chance.randrange(7) if len(model) > 3 else 0:
            case 0 | 1:
                song = chance.choice(ALBUM[:2])
                model.insert(one, (client.addid(song, one), song))
            case 2:
                client.deleteid(model.pop(one)[0])
            case 3:
                client.move(one, other)
                model.insert(other, model.pop(one))
            case 4:
                client.swapid(model[one][0], model[other][0])
                model[one], model[other] = model[other], model[one]
            case 5:
                client.playid(model[one][0])
                model = model[one:] + model[1:one]
            case 6:
                client.next()
                del model[0]
        status = client.status()
        copy = (copy + [None] * len(model))[: int(status["playlistlength"])]
        for song in client.plchanges(version):
            copy[int(song["pos"])] = (song["id"], song["file"])
        version = status["playlist"]
        assert copy == model
        assert client.plchangesposid(version) == []
    assert client.playlistfind("file", model[0][1])[0]["id"] == model[0][0]


@pytest.mark.parametrize("counts_again", [False, True])
def test_add_and_play_starts_what_was_added(served, counts_again):
    client = served.client()
    for _ in range(2):  # after the player's own choice, and then after a queue
        length = int(client.status()["playlistlength"])
        client.add("album 1")
        client.play(int(client.status()["playlistlength"]) - 6 if counts_again else length)
        assert files(client.playlistinfo())[:6] == ALBUM


def test_the_queue_has_a_limit_and_survives_a_refusal(served):
    connection = served.bare()
    answer = connection.ask("command_list_begin\n" + "add /\n" * 420 + "command_list_end")
    assert answer == ["ACK [51@416] {add} The queue holds at most 10,000 songs"]
    assert f"playlistlength: {416 * TRACKS + 1}" in connection.ask("status")


def test_a_list_of_additions_changes_the_queue_once_and_keeps_those_before_an_error(served):
    connection, client = served.bare(), served.client()
    client.clear()
    version = int(client.status()["playlist"])
    adding = "".join(f'addid "{song}"\n' for song in ALBUM * 20)
    answer = connection.ask(f"command_list_begin\n{adding}add absent\nclear\ncommand_list_end")
    assert answer.pop() == "ACK [50@120] {add} No such directory"
    assert answer == [f"Id: {song['id']}" for song in client.playlistinfo()]
    assert files(client.playlistinfo()) == ALBUM * 20
    assert int(client.status()["playlist"]) == version + 1


def test_each_command_in_a_list_sees_the_additions_before_it(served):
    first, second, third = ALBUM[:3]
    requests = ["clear", f'add "{first}"', f'add "{second}"', f'add "{third}" 1', "playlistinfo"]
    answer = served.bare().ask("\n".join(["command_list_begin", *requests, "command_list_end"]))
    shown = [line.removeprefix("file: ") for line in answer if line.startswith("file: ")]
    assert shown == [first, third, second]


def test_idle_tells_what_other_inputs_did_and_loses_nothing(served):
    connection = served.bare()
    for command, subsystem in [
        *(("volume 10", "mixer"), ("pause", "player"), ("like", "sticker")),
        *(("queue song cx", "playlist"), ("shuffle", "options")),
    ]:
        connection.socket.sendall(f"idle {subsystem}\n".encode())
        served.player.send(command)
        assert connection.answer() == [f"changed: {subsystem}", "OK"]
    connection.ask("idle\nnoidle")
    connection.ask("setvol 20")
    assert connection.ask("idle output\nnoidle") == ["OK"]
    assert connection.ask("idle") == ["changed: mixer", "OK"]


def test_only_a_scan_changes_the_database(card, served):
    connection = served.bare()
    run("control", "status")
    assert connection.ask("idle database\nnoidle") == ["OK"]
    write_song(card.music / "new.flac", 1, seed=70, seconds=LENGTH)
    run("scan", "--jobs", 1)
    served.player.send("status")
    assert connection.ask("idle database") == ["changed: database", "OK"]
    assert connection.ask("add new.flac") == ["OK"]


def test_the_knob_ends_a_clear(served):
    client = served.client()
    client.clear()
    assert (client.playlistinfo(), client.currentsong()) == ([], {})
    served.player.send("turn 1")
    eventually(lambda: client.status()["state"] == "play")
    client.pause()
    assert client.status()["state"] == "pause"
    assert client.currentsong()


def test_stickers_are_likes_and_bans(card, served):
    client = served.client()
    client.sticker_set("song", SONG, "rating", 10)
    client.sticker_set("song", ALBUM[0], "like", 0)
    assert client.sticker_list("song", SONG) == {"like": "2", "rating": "10"}
    assert files(client.sticker_find("song", "", "like")) == [ALBUM[0], SONG]
    assert files(client.sticker_find("song", "", "rating", ">", "5")) == [SONG]
    assert client.listplaylist("Liked") == [SONG]
    client.add("album 1")
    assert files(client.playlistinfo())[1:] == ALBUM[1:]
    client.sticker_set("song", ALBUM[0], "like", 2)
    client.sticker_delete("song", ALBUM[0], "like")
    with pytest.raises(mpd.CommandError, match=r"\[50@0\].*no such sticker"):
        client.sticker_get("song", ALBUM[0], "like")
    with pytest.raises(mpd.CommandError, match="like and rating"):
        client.sticker_set("song", SONG, "playCount", 3)
    with History(card) as history:
        assert (len(history.likes()), history.banned()) == (1, set())
    current = client.currentsong()["file"]
    client.sticker_set("song", current, "rating", 2)
    assert client.currentsong()["file"] != current
    client.sticker_set("song", current, "like", 1)
    assert client.sticker_list("song", current) == {}


def test_covers_come_in_pieces_without_any_extra(card, serve, tmp_path):
    front, beside = Picture(), picture("blue")
    front.type, front.data = 3, picture("red")
    tagged = FLAC(card.music / SONG)
    tagged.add_picture(front)
    tagged.save()
    (card.music / "album 1" / "Folder.JPG").write_bytes(beside)
    (card.music / "album 0" / "cover.jpg").symlink_to(card.kept / "library.db")
    base_install = starting_with("import sys; sys.modules.update(PIL=None, mpd=None)", tmp_path)
    client = serve(env=base_install).client()
    client.binarylimit(100)
    assert client.readpicture(SONG)["binary"] == client.albumart(SONG)["binary"] == front.data
    assert client.albumart(ALBUM[3])["binary"] == beside
    assert client.readpicture(ALBUM[3]) == {}
    with pytest.raises(mpd.CommandError, match="No file exists"):
        client.albumart("album 0/5 song.flac")


def test_odd_names_cue_sheets_and_several_folders_can_all_be_played(card, serve, tmp_path):
    more = tmp_path / "other" / "music"
    write_song(more / "whole.flac", 1, seed=70, seconds=40)
    (more / "whole.cue").write_text(
        'FILE "whole.flac" WAVE\nTRACK 01 AUDIO\nTITLE "One"\nINDEX 01 00:00:00\n'
        'TRACK 02 AUDIO\nTITLE "Two"\nINDEX 01 00:20:37\n'
    )
    for seed, name in enumerate([b"line\nOK.flac", b"caf\xe9 50%20.flac", b'"it\'s" \\.flac']):
        write_song(more / "new.flac", 2, seed=80 + seed, seconds=20, title=f"Ärger\nOK {seed}")
        os.rename(more / "new.flac", os.fsencode(more) + b"/" + name)
    run("scan", more, "--jobs", 1)
    client = serve(input="stdin").client()
    assert [each["directory"] for each in client.lsinfo()[:2]] == ["music", "music 2"]
    songs = client.lsinfo("music 2")
    assert len(set(files(songs))) == 5
    assert len(client.search("title", "äRGER")) == 3
    for song in songs:
        client.playid(client.addid(song["file"]))
        assert client.currentsong()["title"] == song["title"]


def test_playlists_with_the_same_odd_name_are_all_listed(card, served):
    (folder := card.path / "playlists").mkdir()
    for name in (b"Pinned caf\xe9\nOK.m3u", b"caf\xe9\nOK.m3u8", b"caf\xe9\nOK.m3u", b"Liked.m3u"):
        (folder / os.fsdecode(name)).write_text(f"../music/{SONG}\n")
    client = served.client()
    names = [each["playlist"] for each in client.listplaylists()]
    assert [client.listplaylist(name) for name in names[:6]] == [[], [], *[[SONG]] * 4]


def test_a_client_that_never_reads_holds_nobody_up(served):
    stuck, client = served.bare(), served.client()
    stuck.socket.sendall(
        b"command_list_begin\n" + b"listallinfo\n" * 20_000 + b"command_list_end\n"
    )
    assert stuck.file.readline() == b"directory: album 0\n"
    for _ in range(20):
        client.next()
        assert len(client.search("album", "album 1")) == 6
    others = [served.bare() for _ in range(MAX_CLIENTS - 1)]
    assert [bool(each.greeting) for each in others] == [True] * (MAX_CLIENTS - 2) + [False]
    served.player.finish()


def test_the_system_watches_for_a_phone_that_vanishes_while_idle(card, monkeypatch):
    accepted, notices, accept = [], [], socket.socket.accept
    monkeypatch.setattr(
        socket.socket, "accept", lambda self: accepted.append(accept(self)) or accepted[-1]
    )
    with mpd_input(card, ("127.0.0.1", 0), PlaySettings(), Inbox(), notices.append) as tell:
        tell(Notice(NO_MUSIC))
        with closing(MpdConnection(int(notices[0].message.split()[-1].rstrip(".")))):
            assert accepted[0][0].getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_a_password_guards_everything_but_the_greeting(card, serve):
    card.settings_file.write_text('[play]\nmpd_password = "sesäme 1"\n')
    connection = serve().bare()
    for request in ("status", "idle", "next", "listall", f'albumart "{SONG}" 0'):
        assert connection.ask(request)[0].startswith("ACK [4@0]")
    assert "command: status" in connection.ask("notcommands")
    assert connection.ask("password sesame") == ["ACK [3@0] {password} incorrect password"]
    assert connection.ask("status")[0].startswith("ACK [4@0]")
    assert connection.ask('password "sesäme 1"') == ["OK"]
    assert "state: play" in connection.ask("status")


def test_addresses_that_cannot_be_served_are_explained(card):
    def refusal(*options, status=1):
        return run("play", *SILENTLY, *options, status=status).stderr

    assert "mpd_password" in refusal("--mpd-port", 0, "--mpd-host", "0.0.0.0")
    assert "no IP address" in refusal("--mpd-port", 0, "--mpd-host", "kitchen")
    assert "needs --mpd-port" in refusal("--mpd-host", "127.0.0.1", status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("--mpd-port", taken.getsockname()[1])
    assert "connect to 127.0.0.1," in refusal("--mpd-port", 0, status=0)


def test_nothing_of_it_is_imported_without_the_option(card):
    def imports(*options):
        python = [sys.executable, "-Ximporttime", *TONEWHEEL[1:]]
        return run("play", *SILENTLY, *options, program=python).stderr

    with_it, without = imports("--mpd-port", 0), imports()
    for module in ("inputs.mpd", "library.query", "library.artwork"):
        assert module in with_it
        assert module not in without


def test_a_box_answers_while_its_music_comes_and_goes(home, scanned, serve, tmp_path):
    pytest.importorskip("evdev", reason="the service runs only on Linux")
    stick, pocket = tmp_path / "drives" / "STICK", tmp_path / "pocket"
    shutil.copytree(scanned / "music" / "album 1", pocket)
    stick.parent.mkdir()
    home.path.mkdir(exist_ok=True)
    home.settings_file.write_text(f'[play]\ndrives = "{stick.parent}"')
    client = serve(input="encoder").client()
    assert (client.status()["state"], client.lsinfo(), client.currentsong()) == ("stop", [], {})
    with pytest.raises(mpd.CommandError, match="no music"):
        client.play()
    pocket.rename(stick)
    eventually(lambda: client.status()["state"] == "play")
    stick.rename(pocket)
    with pytest.raises(mpd.CommandError):
        client.next()
    eventually(lambda: client.status()["state"] == "stop")
