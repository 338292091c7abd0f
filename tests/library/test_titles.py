import pytest

from tonewheel.device.library.names import title_key


@pytest.mark.parametrize(
    "title",
    [
        "LOW [2017 Remaster]",
        "Low - 2017 Digital Remaster",
        "Low (Disc 2)",
        "Low CD1",
        "Low (Deluxe Edition) CD 2",
        "Low - EP",
        "Low (Album Version)",
        "Low (feat. Dub Pilot)",
        "Low ft. Bo",
    ],
)
def test_editions_are_one_title(title):
    assert title_key(title) == "low"


def test_other_recordings_and_parts_are_other_titles():
    remarks = ["(Live)", "(Disco Mix)", "(Live Bonus Track)", "(Part 2, Remastered)", "Feat Live"]
    assert len({title_key(f"Low {remark}") for remark in ["", *remarks]}) == 1 + len(remarks)


def test_a_title_is_never_cut_to_nothing():
    assert title_key("(Remastered)") == "remastered"
