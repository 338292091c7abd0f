from tests.support.commands import SILENTLY, records, run
from tonewheel.device.tools.demo import STYLES

PLAY = {"stdin": "wait 1\nquit\n"}


def test_the_demo_plays_and_never_mixes_with_real_music(home, music):
    assert "study" in run("demo", *SILENTLY, **PLAY).stdout
    genres = [line["title"].split()[0] for line in records("wheel")]
    changes = sum(a != b for a, b in zip(genres, genres[1:] + genres[:1], strict=True))
    assert changes == len(STYLES)  # each style is one arc

    run("scan", music)
    assert "study" in run("demo", *SILENTLY, **PLAY).stdout
    (status,) = records("status")
    assert (status["tracks"], status["missing"]) == (4, 0)
