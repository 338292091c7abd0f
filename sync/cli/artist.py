from dataclasses import asdict

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.text import fold
from tonewheel.sync.artists.knowledge import Artist, Knowledge, Scored
from tonewheel.sync.artists.pages import search_pages
from tonewheel.sync.artists.store import Member
from tonewheel.sync.cli._knowledge import current_knowledge

_SURE_MATCH = 0.8


@click.command()
@click.argument("name", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="Every known artist.")
@click.option("--term", help="List the artists that a term describes, or whose pages hold it.")
@click.option(
    "--topic",
    "topics",
    multiple=True,
    metavar="TOPIC[=WEIGHT]",
    help="List artists by topic weights, starting from NAME's if given. TOPIC is a number or a "
    "term from 'artists topics'. May be repeated.",
)
@click.option("-n", type=click.IntRange(0), default=20, help="How many artists to list.")
@in_home
def command(
    home: Home,
    output: Output,
    name: tuple[str, ...],
    everyone: bool,
    term: str | None,
    topics: tuple[str, ...],
    n: int,
) -> None:
    """Show what is known about an artist, or search for artists."""
    if [bool(name or topics), everyone, term is not None].count(True) != 1:
        raise click.UsageError("Give one of NAME, --all, --term and --topic.")
    knowledge = current_knowledge(home, output)
    artist = _find(knowledge, " ".join(name), output) if name else None
    if term is not None:
        _show_list(output, search_pages(home, knowledge, term, n))
    elif topics:
        _show_list(output, knowledge.with_topics(_weights(knowledge, artist, topics), n))
    else:
        for each in [artist] if artist else map(knowledge.artist, range(len(knowledge))):
            _show(output, knowledge, each, n)


def _find(knowledge: Knowledge, name: str, output: Output) -> Artist:
    if artist := knowledge.named(name):
        return artist
    matches = knowledge.search(name, 4)
    nearest = "; ".join(artist.name for artist, _ in matches)
    if not matches or matches[0].score < _SURE_MATCH:
        hint = nearest and f"Nearest names: {nearest}"
        raise TonewheelError(f"Nothing is known about '{name}'. {hint}".strip())
    output.note(f"Taking the first of the names nearest to '{name}': {nearest}")
    return matches[0].artist


def _weights(knowledge: Knowledge, start: Artist | None, given: tuple[str, ...]) -> list[float]:
    weights = knowledge.topic_weights(start) if start else [0.0] * len(knowledge.topics)
    for setting in given:
        topic, _, weight = setting.partition("=")
        try:
            weights[_topic_number(knowledge, topic)] = float(weight or 1)
        except ValueError:
            raise click.UsageError(
                f"The weight in '{setting}' must be a number, like 0.5."
            ) from None
    return weights


def _topic_number(knowledge: Knowledge, text: str) -> int:
    """The topic with that number or label, or the one that lists the term earliest."""
    places = [
        (place, number)
        for number, topic in enumerate(knowledge.topics)
        for place, known in enumerate((str(number + 1), topic.label, *topic.terms))
        if fold(known) == fold(text)
    ]
    if not places:
        raise TonewheelError(f"No topic has '{text}'. See 'tonewheel-sync artists topics'.")
    return min(places)[1]


def _show_list(output: Output, found: list[Scored]) -> None:
    if not found:
        output.note("No artist matches.")
    for artist, score in found:
        output.result(f"{score:.2f}  {artist.name}", artist=artist.name, score=score)


def _show(output: Output, knowledge: Knowledge, artist: Artist, n: int) -> None:
    genre, typical = knowledge.genre(artist), knowledge.prototypicality(artist)
    terms = [term.text for term in knowledge.terms(artist)]
    members = knowledge.members(artist)
    similar = knowledge.similar(artist, n)
    sections = {
        "Genre": genre and f"{genre} (prototypicality {typical:.2f})",
        "Terms": ", ".join(terms),
        "Members": "; ".join(map(_member_line, members)),
        "Similar": "; ".join(other.name for other, _ in similar),
    }
    output.result(
        artist.name,
        *(f"  {title + ':':9}{text}" for title, text in sections.items() if text),
        artist=artist.name,
        similar=[{"artist": other.name, "score": score} for other, score in similar],
        terms=terms,
        members=list(map(asdict, members)),
        genre=genre,
        prototypicality=typical,
        topics=knowledge.topic_weights(artist),
    )


def _member_line(member: Member) -> str:
    notes = ", ".join((*member.instruments, *(["former"] if member.current is False else [])))
    return f"{member.name} ({notes})" if notes else member.name
