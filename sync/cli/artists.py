"""The commands about artists: `artists` gathers pages, and `artist` shows what is known."""

import re
import sys
from dataclasses import asdict
from pathlib import Path

import click

from tonewheel.device.cli.frame import Output, can_ask, in_home, shared_options
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import artist_key
from tonewheel.device.settings import read_settings
from tonewheel.device.similarity.artists import did_you_mean, is_meant
from tonewheel.device.storage.files import replacing
from tonewheel.device.sync_settings import FetchSettings
from tonewheel.device.text import fold, printable
from tonewheel.sync.artists.build import is_current, update_knowledge
from tonewheel.sync.artists.knowledge import Artist, Branch, Knowledge, Scored
from tonewheel.sync.artists.pages import search_pages
from tonewheel.sync.artists.store import Member, PageStore


@click.group()
@shared_options
def artists_command() -> None:
    """Gather pages about artists, and see what they add up to."""


@artists_command.command()
@click.argument("names", nargs=-1, metavar="[ARTIST]...")
@click.option("--again", is_flag=True, help="Also fetch what is still fresh.")
@in_home
def fetch_command(home: Home, output: Output, names: tuple[str, ...], again: bool) -> None:
    """Gather pages, facts and covers for the library's artists from the web.

    This sends artists' names and some titles to MusicBrainz, and asks Wikidata, Wikipedia and the
    Cover Art Archive about what it finds. Stop it at any time: the next run carries on.
    """
    from tonewheel.sync.fetch.run import fetch

    if not read_settings(home, "fetch", FetchSettings).contact.strip() and can_ask():
        _ask_for_contact(home, output)
    with output.progress() as progress:
        report = fetch(home, names, again=again, progress=progress)
    if not report.artists and not report.requests:
        raise TonewheelError("The library has no artists to look up. Run 'tonewheel scan FOLDER'.")
    for subject, reason in report.problems:
        output.note(f"{subject}: {reason}.")
    for artist, reason in report.unknown:
        output.result(f"{artist} is left unknown: {reason}.", artist=artist, unknown=reason)
    if report.unknown:
        output.note('To identify an artist, put "Name" = "its MusicBrainz ID" under [fetch.mbids].')
    output.result(
        f"Identified {report.identified} of {report.artists} artists, "
        f"{report.fetched} in this run. New covers: {report.covers}. Requests: {report.requests}.",
        artists=report.artists,
        identified=report.identified,
        fetched=report.fetched,
        covers=report.covers,
        requests=report.requests,
        problems=len(report.problems),
    )
    if report.down:
        raise TonewheelError(" ".join([*report.down, "The next run carries on from here."]))


def _ask_for_contact(home: Home, output: Output) -> None:
    output.note(
        "MusicBrainz and ListenBrainz require a contact with each request, so that they can reach "
        "you if it causes trouble. It goes only to the services, and is saved in "
        f"{home.settings_file}."
    )
    while True:
        # Not click.prompt, which also writes to standard output.
        click.echo("Your e-mail or web address (none to stop): ", nl=False, err=True)
        if not (contact := sys.stdin.readline().strip()):
            return
        if re.fullmatch(r"(?=.*\w\.\w)[!-~]{4,200}", contact):
            _save_contact(home, contact)
            return
        output.note("That is no e-mail or web address in plain ASCII.")


def _save_contact(home: Home, contact: str) -> None:
    """Put the contact into settings.toml, and keep the rest as the user wrote it."""
    import tomlkit

    path = home.settings_file.resolve()
    exists = path.exists()
    settings = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if exists else "")
    settings.setdefault("fetch", {})["contact"] = contact
    with replacing(path) as partial:
        partial.touch(path.stat().st_mode & 0o777 if exists else 0o600)  # it may hold keys
        partial.write_bytes(settings.as_string().encode())


@artists_command.command()
@click.argument("file", type=click.Path(path_type=Path))
@in_home
def import_command(home: Home, output: Output, file: Path) -> None:
    """Add pages that you already have, and rebuild artist knowledge.

    FILE is JSON Lines with artist, url and text, and may be gzipped.
    """
    from tonewheel.sync.artists.importing import import_pages

    with output.progress() as progress:
        report = import_pages(home, file, progress)
        knowledge = update_knowledge(home, progress)
    output.notes([f"Passed over {problem}." for problem in report.passed_over])
    taken = ((name, knowledge and knowledge.named(name)) for name in report.names)
    output.notes([f"Took '{a}' to be '{b.name}'." for a, b in taken if b and b.name != a])
    output.notes(_doubts(knowledge) if knowledge else [])
    artists = len(knowledge or ())
    output.result(
        f"Pages read: {report.pages:,}. New or changed: {report.changed:,}. "
        f"Artists known: {artists:,}.",
        pages=report.pages,
        changed=report.changed,
        passed_over=len(report.passed_over),
        artists=artists,
    )


@artists_command.command()
@click.argument("name")
@in_home
def forget_command(home: Home, output: Output, name: str) -> None:
    """Remove all pages and facts about an artist."""
    with PageStore(home, write=True) as store:
        if not store.forget(printable(name)):
            raise TonewheelError(f"Nothing is stored about '{name}'.")
    with output.progress() as progress:
        update_knowledge(home, progress)
    output.result(f"Forgot {name}.", artist=name)


@artists_command.command()
@click.option("-n", type=click.IntRange(1), default=20, help="How many artists to list.")
@in_home
def discover_command(home: Home, output: Output, n: int) -> None:
    """List artists that the library lacks and you would probably like."""
    from tonewheel.sync.artists.discovery import NO_DISCOVERIES, discover

    found = discover(home, _current_knowledge(home, output), n)
    if not found:
        output.note(NO_DISCOVERIES)
    for artist, because in found:
        line = f"{artist.name}, because you like {'; '.join(because)}"
        output.result(line, artist=artist.name, because=because)


@artists_command.command()
@click.option("-n", type=click.IntRange(1), default=5, help="Prototypes for each genre.")
@in_home
def genres_command(home: Home, output: Output, n: int) -> None:
    """List the genres, each with its most prototypical artists."""
    knowledge = _current_knowledge(home, output)
    for genre, size in knowledge.genres().items():
        names = [artist.name for artist, _ in knowledge.prototypes(genre, n)]
        line = f"{genre} ({size:,}): {'; '.join(names)}"
        output.result(line, genre=genre, artists=size, prototypes=names)


@artists_command.command()
@in_home
def topics_command(home: Home, output: Output) -> None:
    """Show the topics as a tree."""
    knowledge = _current_knowledge(home, output)
    if root := knowledge.dendrogram():
        _show_branch(output, knowledge, root, "", "", "")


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
def artist_command(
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
    knowledge = _current_knowledge(home, output)
    artist = _find_artist(home, knowledge, " ".join(name), output) if name else None
    if term is not None:
        _show_list(output, search_pages(home, knowledge, term, n))
    elif topics:
        _show_list(output, knowledge.with_topics(_weights(knowledge, artist, topics), n))
    else:
        for each in [artist] if artist else map(knowledge.artist, range(len(knowledge))):
            _show_artist(output, knowledge, each, n)


def _current_knowledge(home: Home, output: Output) -> Knowledge:
    """Load the knowledge, or rebuild it if it is stale. Only that is worth a progress bar."""
    if is_current(home):
        knowledge = update_knowledge(home)
    else:
        with output.progress() as progress:
            knowledge = update_knowledge(home, progress)
    if knowledge is None:
        raise TonewheelError(
            "Nothing is known about artists yet. "
            "Run 'tonewheel-sync artists fetch' or 'tonewheel-sync artists import FILE'."
        )
    return knowledge


def _find_artist(home: Home, knowledge: Knowledge, name: str, output: Output) -> Artist:
    if artist := knowledge.named(name):
        return artist
    nearest = [artist for artist, _ in knowledge.search(name, 4)]
    unknown = f"Nothing is known about '{name}'."
    # The library's own artist is meant as typed: Air is not Air Supply.
    with Library(home) as library:
        is_owned = bool(library.ids_by(artist_key(name)))
    if is_owned or not nearest or not is_meant(name, nearest[0].name):
        raise TonewheelError(unknown + did_you_mean([artist.name for artist in nearest]))
    output.note(f"{unknown} Showing the first of: {'; '.join(each.name for each in nearest)}")
    return nearest[0]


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
    """Find the topic with that number or label, or the one that lists the term earliest."""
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


def _show_artist(output: Output, knowledge: Knowledge, artist: Artist, n: int) -> None:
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


def _doubts(knowledge: Knowledge) -> list[str]:
    return [
        f"The pages about '{knowledge.artist(row).name}' are not used for the library's namesake, "
        "whose name is spelled otherwise: no title or genre tag shows that they are the same."
        for row in range(len(knowledge))
        if knowledge.share.is_doubted(row)
    ]


def _show_branch(
    output: Output, knowledge: Knowledge, branch: Branch, path: str, lead: str, indent: str
) -> None:
    """Draw a subtree. `lead` starts its first line, and `indent` starts the others."""
    if branch.children:
        upper, lower = branch.children
        _show_branch(output, knowledge, upper, path + "0", lead + "┬", indent + "│")
        _show_branch(output, knowledge, lower, path + "1", indent + "└", indent + " ")
        return
    (number,) = branch.topics
    label, terms = knowledge.topics[number]
    line = f"{lead}─ {number + 1}: {label}"
    output.result(line, topic=number + 1, label=label, terms=terms, branch=path)
