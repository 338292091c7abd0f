import pytest

from tonewheel.sync.artists.members import find_members, merge_members
from tonewheel.sync.artists.store import Member
from tonewheel.sync.artists.tokens import Tokens, Vocabulary


def found(text, opening="Grave Anvil is a band."):
    return find_members(Tokens.of([f"{opening} {text}"], Vocabulary()), [0], "Grave Anvil")


def members(text):
    return {member.name: member.instruments for member in found(text)}


def status(text, **options):
    return {member.name: member.current for member in found(text, **options)}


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


@pytest.mark.parametrize("opening", ["She is a singer.", "Al Fox (born 1950) is a band leader."])
def test_a_solo_artist_has_no_members(opening):
    assert found("The sound is owed to guitarist Bo Ray (guitar).", opening) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It comprises Moth (vocals) and the Ledge (guitar). Al Moth sued.", {"Moth", "The Ledge"}),
        ("It consisted of Canadians Bo Ray (bass) and American Al Fox.", {"Bo Ray", "Al Fox"}),
        ("It was formed by Dublin-born Bo Ray and Joe English.", {"Bo Ray", "Joe English"}),
        ("It was formed in New Haven by brothers Al and Bo Ray.", {"Al Ray", "Bo Ray"}),
        ("It is composed of vocalists and songwriters Al Fox and Bo Ray.", {"Al Fox", "Bo Ray"}),
        ("Bassist Bo Ray is tall. Without Bo Ray, the bassist, we sank.", {"Bo Ray"}),
        ("Bassist Bo Ray is tall. Losing Bo left a hole.", {"Bo Ray"}),
        ("Then came That You Can't Leave Behind.", set()),
        ("\nInstruments – guitar, bass", set()),
        ('Drummer Al "Top" Fox is tall. Top Fox plays drums. Top Fox left.', {"Top Fox"}),
    ],
)
def test_what_is_a_name(text, expected):
    assert set(members(text)) == expected


FOUNDED = "It was formed by Ann Lee (bass) and Bo Ray (drums)."


@pytest.mark.parametrize(
    "story",
    [
        "Ray left in 1990.",
        "Ray died in 1990.",
        "After Ray's death they went on.",
        "Ray was fired. Lee left, but Lee rejoined.",
        "Ray was replaced by drummer Cy Fox.",
        "It now consists of Lee and drummer Cy Fox.",
        "\nMembers\nAnn Lee – bass (1980–present)\nBo Ray – drums (1980–1990)",
        "\nCurrent members\nAnn Lee - bass\nFormer members\nBo Ray - drums",
    ],
)
def test_who_has_left(story):
    current = status(f"{FOUNDED} {story}")
    assert (current["Ann Lee"], current["Bo Ray"], current.get("Cy Fox", True)) == (
        True,
        False,
        True,
    )


def test_a_band_that_has_ended_has_only_former_members():
    assert set(status(FOUNDED, opening="Grave Anvil were a rock band.").values()) == {False}


def test_a_member_comes_with_its_sentence():
    sentence = "It was formed by J. R. Öz (drums) & Bo Ray Jr. (bass) in St. Ives—a town."
    assert {each.sentence for each in found(f"Hello.\n\nSo: “no”! {sentence} Bye.")} == {sentence}


def test_a_service_s_line_up_wins():
    listed = [Member("Bo Ray", ("keyboards",), False, ("musicbrainz",))]
    ray, lee = merge_members(listed, found(FOUNDED))
    assert (ray.instruments, ray.current, ray.sentence) == (("keyboards",), False, FOUNDED)
    assert (lee.name, lee.current) == ("Ann Lee", None)


def test_merging_keeps_the_sources():
    listed = [Member("Ann Lee", (), False, ("musicbrainz",))]
    found = [Member(name, ("bass",), None, ("text",)) for name in ("Bo Ray", "Ann B. Lee")]
    assert merge_members(listed, found) == (
        Member("Ann Lee", ("bass",), False, ("musicbrainz", "text")),
        found[0],
    )
