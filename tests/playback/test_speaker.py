"""The real path to a sound device, as far as a machine without one allows."""

import os
import subprocess
import threading
import time
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from tests.playback.players import log, of_kind
from tests.playback.servers import AlsaDevice, PulseAudio, alsa
from tests.support.audio import write_audio
from tests.support.commands import run
from tests.support.needs import program
from tests.support.waiting import PATIENCE, eventually
from tonewheel.device.audio import cards, miniaudio
from tonewheel.device.audio.miniaudio import SoundDevice
from tonewheel.device.playback.outputs import speaker
from tonewheel.device.playback.outputs.deck import DeviceChanged


def test_with_no_sound_device_the_other_outputs_are_named(card):
    done = run("play", env=PulseAudio().environment, status=1)
    assert done.stderr == (
        "Error: No sound device was found. "
        "Connect one, or give --output null, a .wav file or mpd://HOST:PORT.\n"
    )


def test_sound_reaches_the_device_and_goes_on_after_it_vanished(long_card, start):
    with PulseAudio() as server:
        long_card.settings_file.write_text('[play]\ndevice = "headphones"')
        assert "Found: Null Output" in run("play", env=server.environment, status=1).stderr
        long_card.settings_file.write_text('[play]\ndevice = "null out"')
        player = start(output="speaker", env=server.environment)
        track = player.expect("playing")["track"]
        with server.recording(44_100) as quarter_second:
            for _ in range(4):
                eventually(lambda: quarter_second().std() > 300)
        player.send("wait 0.6; status")
        player.expect("layout")
        server.stop()
        assert "has gone" in player.expect("notice")["message"]
        lost_at = player.expect("playing")["seconds"]
        player.expect("controls", paused=True)
        server.start()
        assert player.expect("playing", track=track)["seconds"] == lost_at > 0.5
        player.send("wait 0.3")
        player.finish()
    assert [kind for kind, _ in log(long_card)] == ["stopped"]


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_player_that_was_suspended_keeps_a_device_that_goes_on(monkeypatch, goes_on):
    clock, pulls, is_running = SimpleNamespace(now=0), [], threading.Event()

    def pull(frames):
        pulls.append(clock.now)
        is_running.wait(PATIENCE)
        return np.zeros((frames, 2), np.float32)

    def sleep(seconds):
        if goes_on:
            is_running.set()
            eventually(lambda: pulls[-1])

    monkeypatch.setattr(
        miniaudio, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep)
    )
    with (
        PulseAudio() as server,
        mock.patch.dict(os.environ, server.environment),
        closing(SoundDevice(44_100, "", pull)) as device,
    ):
        threading.Thread(target=device.start).start()
        eventually(lambda: pulls)
        clock.now = 60
        is_gone = device.gone
        is_running.set()
    assert is_gone != goes_on


@pytest.fixture
def tone(home, tmp_path):
    """A folder with a minute of 15 kHz at 44.1 kHz, which a poor resampler mirrors loudly."""
    samples = np.sin(2 * np.pi * 15_000 * np.arange(60 * 44_100) / 44_100) / 2
    write_audio(tmp_path / "music" / "a.flac", samples, 44_100, replaygain_track_gain="0 dB")
    return tmp_path / "music"


def is_pure(samples, rate, seconds=0.2):
    """Whether the last `seconds` are that tone, with all else 80 dB below it."""
    length = round(seconds * rate)
    part = samples[-length:]
    if len(part) < length or not part.any():
        return False
    part = part - part.mean()  # ALSA rounds down to 16 bits, which shifts by half a step
    levels = np.abs(np.fft.rfft(part * np.kaiser(len(part), 16)))
    peak = round(15_000 * seconds)
    return np.delete(levels, range(peak - 10, peak + 11)).max() < levels[peak] * 10 ** (-80 / 20)


def expect_tone(device, after=0):
    """A busy machine may drop a period now and then, but a resampler's fault is always there."""
    eventually(lambda: is_pure(device.heard()[after:], device.rate))


@pytest.mark.parametrize(
    ("rate", "setting"), [(48_000, ""), (96_000, ""), (48_000, "rate = 44100")]
)
def test_alsa_gets_no_false_tones(home, tone, tmp_path, start, rate, setting):
    home.path.mkdir()
    home.settings_file.write_text(f"[play]\n{setting}")
    with AlsaDevice(tmp_path, "default", rate) as device:
        start(tone, output="speaker", env=alsa(tmp_path))
        expect_tone(device)


@pytest.mark.parametrize(("setting", "rate"), [("", 48_000), ("rate = 32000", 32_000)])
def test_pulseaudio_gets_its_own_rate_or_the_chosen_one(home, tone, start, setting, rate):
    home.path.mkdir()
    home.settings_file.write_text(f"[play]\n{setting}")
    with PulseAudio(48_000) as server:
        start(tone, output="speaker", env=server.environment).expect("playing")
        listing = [program("pactl"), "list", "short", "sink-inputs"]
        streams = eventually(lambda: subprocess.check_output(listing, env=server.environment))
        assert f"{rate}Hz" in streams.decode()
        if not setting:
            with server.recording(rate) as quarter_second:
                # PulseAudio's clock waits for nobody, so a busy machine leaves only short pieces.
                eventually(lambda: is_pure(quarter_second(), rate, 0.02))


def test_play_moves_to_bluetooth_and_waits_for_it_unless_told_to_play(tone, tmp_path, start):
    bluetooth = AlsaDevice(tmp_path, "bluealsa", 44_100)
    with AlsaDevice(tmp_path, "default") as card:
        player = start(tone, output="speaker", env=alsa(tmp_path))
        expect_tone(card)
        with bluetooth:
            expect_tone(bluetooth)
            before = len(card.heard())
        assert "has gone" in player.expect("notice")["message"]
        time.sleep(3)  # longer than the player waits between tries
        assert len(card.heard()) < before + card.rate // 2
        with bluetooth:
            expect_tone(bluetooth)
        assert "has gone" in player.expect("notice")["message"]
        player.send("play")
        expect_tone(card, after=before + card.rate)
        events = player.finish()
    seconds = [event["seconds"] for event in of_kind(events, "playing")]
    assert seconds == sorted(seconds)


def test_a_device_of_another_rate_that_came_during_a_pause(tone, tmp_path, start):
    bluetooth = AlsaDevice(tmp_path, "bluealsa", 44_100)
    with AlsaDevice(tmp_path, "default"):
        player = start(tone, output="speaker", env=alsa(tmp_path))
        player.send("wait 0.2; pause")
        player.expect("controls", paused=True)
        with bluetooth:
            player.send("play")
            expect_tone(bluetooth)


@pytest.mark.parametrize("backend", ["pulseaudio", "alsa"])
def test_no_frame_is_lost_as_the_queue_grows_and_shrinks(backend, monkeypatch):
    pulls = []

    def count(frames):
        numbers = (sum(pulls) + np.arange(frames)) % 30_000 + 1
        pulls.append(frames)
        return np.repeat(numbers[:, None] / 32_768, 2, axis=1).astype(np.float32)

    with PulseAudio() as server, server.recording(44_100) as record:
        record()  # it has begun
        for name, value in server.environment_for(backend).items():
            monkeypatch.setenv(name, value)
        with closing(SoundDevice(44_100, "", count)) as device:
            device.start()
            for _ in range(2):
                eventually(lambda: pulls and pulls[-1] > device.rate / 10)
                device.latency.shorten(60)
                eventually(lambda: max(pulls[-5:]) < device.rate / 30)
                device.latency._short_until = 0  # the minute is over
            numbers, total = [], sum(pulls)
            while len(numbers) < total:
                numbers += filter(None, record())  # a busy machine may leave a gap, but no loss
    assert set(np.diff(numbers) % 30_000) == {1}


CARDS = """\
 0 [vc4hdmi        ]: vc4-hdmi - vc4-hdmi
                      vc4-hdmi
 1 [Headphones     ]: bcm2835_headpho - bcm2835 Headphones
                      bcm2835 Headphones
 2 [Device         ]: USB-Audio - USB Audio Device
                      C-Media Electronics Inc. USB Audio Device at usb-3f980000.usb-1, full speed
 3 [sndrpihifiberry]: RPi-simple - snd_rpi_hifiberry_dac
                      snd_rpi_hifiberry_dac
"""


def test_cards_are_ranked_unless_the_user_chose_a_default(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "_CARDS", tmp_path / "cards")
    monkeypatch.setattr(cards, "_SETTINGS", [tmp_path / "asoundrc"])
    assert cards.alsa_devices() == ["bluealsa", "default"]
    (tmp_path / "cards").write_text(CARDS)
    (tmp_path / "asoundrc").write_text("# defaults.pcm.card 1")
    ranked = [
        f"sysdefault:CARD={n}" for n in ("Device", "sndrpihifiberry", "Headphones", "vc4hdmi")
    ]
    assert cards.alsa_devices() == ["bluealsa", *ranked, "default"]
    assert cards.chosen_devices() == ["bluealsa", *ranked[:2]]
    (tmp_path / "asoundrc").write_text("pcm.!default { type hw; card 0 }")
    assert cards.alsa_devices() == ["bluealsa", "default", *ranked]


def test_a_card_that_is_plugged_in_later_takes_over(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "_CARDS", tmp_path / "cards")
    monkeypatch.setattr(cards, "_SETTINGS", [])
    monkeypatch.setattr(speaker, "_LOOK_SECONDS", 0)
    with AlsaDevice(tmp_path, "default") as old, AlsaDevice(tmp_path, "sysdefault", 96_000) as new:
        for name, value in alsa(tmp_path).items():
            monkeypatch.setenv(name, value)
        with closing(speaker.Speaker(0)) as sink:
            sink.start()
            sink.run(0)
            assert sink.rate == old.rate
            (tmp_path / "cards").write_text(CARDS)
            with pytest.raises(DeviceChanged):
                sink.run(0)
            sink.run(0)
            assert sink.rate == new.rate
            sink.start()
            (tmp_path / "cards").write_text(CARDS.partition(" 2 [")[0])
            sink.run(0)  # the card is pulled, and the jack doesn't take over
