import pytest

from tests.support.commands import records, run


@pytest.mark.cold
def test_speed_covers_each_format_in_the_library(home, music):
    assert "tonewheel scan" in run("speed", status=1).stderr
    run("scan", music)
    lines = records("speed")
    analysed = [line["task"].split()[2] for line in lines if line["task"].startswith("Analyse")]
    assert analysed == [".flac", ".mp3", ".ogg", ".wav"]
    assert all(line["value"] > 0 for line in lines)
