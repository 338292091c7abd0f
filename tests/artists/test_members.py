import pytest

from tonewheel.sync.artists.members import find_members, merge_members
from tonewheel.sync.artists.store import Member
from tonewheel.sync.artists.tokens import Tokens, Vocabulary


def members(text):
    tokens = Tokens.of([f"Grave Anvil is a band. {text}"], Vocabulary())
    return {member.name: member.instruments for member in find_members(tokens, [0], "Grave Anvil")}


@pytest.mark.parametrize(
    "sentence",
    [
        "Ann Lee plays the bass.",
        "There is Ann Lee, who plays the bass guitar.",
        "Bassist Ann Lee is tall.",
        "Ann Lee is the bassist.",
        "Ann Lee, the bassist, is tall.",
        "We met Ann Lee (bass).",
        "We met Ann Lee (bass guitarist).",
        "Ann Lee joined on bass.",
        "\nMembers\n Ann Lee – bass (1990–present)",
    ],
)
def test_each_way_to_name_a_member(sentence):
    assert members(sentence) == {"Ann Lee": ("bass",)}


def test_names_as_they_are_written():
    text = 'See: Jo "Bones" O\'Hara (vocals, guitar), J. R. Öz (drums) and Al van Dam (keys).'
    assert members(text) == {
        'Jo "Bones" O\'Hara': ("vocals", "guitar"),
        "J. R. Öz": ("drums",),
        "Al van Dam": ("keyboards",),
    }


def test_one_word_names_and_juniors():
    text = "It comprises Moth (vocals), Bo Ray Jr. (drums) and Ann Lee (bass). Then Lee (keys)."
    assert members(text) == {"Moth": ("vocals",), "Bo Ray Jr.": ("drums",), "Ann Lee": ("bass",)}


def test_guests_and_touring_musicians_are_no_members():
    filler = "they play on and on. " * 60
    lists = "Touring musicians\nCy Fox – guitar\nMembers\nAnn Lee – bass"
    text = f"{filler} With guest drummer Bo Ray.\n{lists}"
    assert list(members(text)) == ["Ann Lee"]


def test_a_solo_artist_has_no_members():
    assert members("She says that she owes her sound to guitarist Bo Ray (guitar).") == {}


def test_merging_keeps_the_sources():
    listed = [Member("Ann Lee", (), False, ("musicbrainz",))]
    found = [Member(name, ("bass",), None, ("text",)) for name in ("Bo Ray", "Ann B. Lee")]
    assert merge_members(listed, found) == (
        Member("Ann Lee", ("bass",), False, ("musicbrainz", "text")),
        found[0],
    )
