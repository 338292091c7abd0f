"""Match a library's artist to one of MusicBrainz's. In doubt, it is left unidentified."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tonewheel.device.library.names import artist_key, title_key
from tonewheel.device.similarity.artists import fits_genres
from tonewheel.sync.artists.titles import is_distinctive, without_remarks
from tonewheel.sync.fetch.musicbrainz import MusicBrainz, Profile
from tonewheel.sync.fetch.wanted import LibraryArtist

_TAGGED_IDS = 4
_NAMESAKES = 60
_TITLES = 6
FEW_SONGS = 2
"""Among this many titles, one match is evidence. Among more, it may be chance."""
_WELL_KNOWN_VOTES = 10


class Unidentified(Exception):
    """The message gives the reason. It is empty if the settings exclude the artist."""


class NotListed(Unidentified):
    """Nobody in MusicBrainz has the name."""


@dataclass(frozen=True)
class Identity:
    profile: Profile
    shared: bool
    """Whether others are known to use the name."""


def identify(brainz: MusicBrainz, artist: LibraryArtist) -> Identity:
    """Identify an artist by the settings, else by the MBID in its tags, else by name and titles."""
    if artist.chosen == "":
        raise Unidentified
    if artist.chosen:
        return Identity(_look_up(brainz, artist.chosen), shared=True)
    looked_up = (brainz.artist(mbid) for mbid, _ in artist.mbids.most_common(_TAGGED_IDS))
    tagged = {profile.mbid: profile for profile in looked_up if profile}
    named = [profile for profile in tagged.values() if _has_name(profile, artist)]
    if len(named) > 1:
        raise Unidentified(f"the tags give this name to {_listed(named)}")
    if named:
        return Identity(named[0], shared=bool(named[0].comment))
    namesakes = [each for each in brainz.search_artists(artist.name) if _has_name(each, artist)]
    # An MBID under another name may be left from before the artist was corrected.
    candidates = [*tagged.values(), *namesakes][:_NAMESAKES]
    if not candidates:
        raise NotListed("MusicBrainz has nobody of this name")
    mbid = _by_titles(brainz, artist, candidates) or _by_fame(brainz, artist, namesakes)
    if not mbid:
        which = "one of " if candidates[1:] else ""
        raise Unidentified(f"no title in the library points to {which}{_listed(candidates)}")
    profile = tagged.get(mbid) or _look_up(brainz, mbid)
    return Identity(profile, shared=len(candidates) > 1 or bool(profile.comment))


def _look_up(brainz: MusicBrainz, mbid: str) -> Profile:
    if not (profile := brainz.artist(mbid)):
        raise Unidentified(f"MusicBrainz has no artist {mbid}")
    return profile


def _has_name(profile: Profile, artist: LibraryArtist) -> bool:
    return artist.key in map(artist_key, profile.names)


def _is_well_known(profile: Profile) -> bool:
    """Whether the artist is so well known that an unlisted band is unlikely to share its name."""
    return profile.votes >= _WELL_KNOWN_VOTES


def _by_titles(brainz: MusicBrainz, artist: LibraryArtist, candidates: Sequence[Profile]) -> str:
    """Choose the candidate with titles from the library, unless another has some that it lacks.

    One title can match by chance, above all where the name is only a folder's, like "Christmas".
    """
    by_mbid = {each.mbid: each for each in candidates}
    confirmed: Counter[str] = Counter()
    albums = [title for title in artist.albums if is_distinctive(title, artist.name)]
    for entity, titles in (("release-group", albums), ("recording", artist.distinctive_songs)):
        matches = _matches(brainz, entity, list(by_mbid), titles)
        everything = set[str]().union(*matches.values())
        best = [mbid for mbid, keys in matches.items() if keys == everything]
        if matches and not best:
            several = [by_mbid[mbid] for mbid in matches]
            raise Unidentified(f"the library has music by {_listed(several)}")
        if len(best) == 1:
            (mbid,) = best
            confirmed[mbid] += len(everything)
            likely = artist.tagged or _is_well_known(by_mbid[mbid])
            weighty = entity == "release-group" or len(titles) <= FEW_SONGS
            if confirmed[mbid] > 1 or (likely and weighty):
                return mbid
    return ""


def _matches(
    brainz: MusicBrainz, entity: str, mbids: Sequence[str], titles: Collection[str]
) -> dict[str, set[str]]:
    """Map each artist to those of the titles that it has, without the search's near misses."""
    if not titles:
        return {}
    key = _song_key if entity == "recording" else title_key
    keys = set(map(key, titles))
    sample = sorted(titles)[:: -(-len(titles) // _TITLES)]
    matches: dict[str, set[str]] = {}
    for found in brainz.search_titles(entity, mbids, sample):
        if shared := keys.intersection(map(key, found.titles)):
            for mbid in found.artists.intersection(mbids):
                matches.setdefault(mbid, set()).update(shared)
    return matches


def _song_key(title: str) -> str:
    return title_key(without_remarks(title))


def _by_fame(brainz: MusicBrainz, artist: LibraryArtist, namesakes: Sequence[Profile]) -> str:
    """Accept a well-known artist with no namesake, on weaker evidence than others need.

    That is an album with a common title, or a fitting genre where no title speaks against it.
    The name alone is never enough, since a small band that MusicBrainz lacks may share it.
    """
    if len(namesakes) != 1 or not artist.tagged or not _is_well_known(namesakes[0]):
        return ""
    (profile,) = namesakes
    if artist.distinctive_songs:  # `_by_titles` found too few of them
        return ""
    if artist.albums:
        known = {title_key(release.title) for release in brainz.discography(profile.mbid)}
        if known:
            return profile.mbid if known.issuperset(map(title_key, artist.albums)) else ""
    return profile.mbid if fits_genres(profile.tags, artist.genres) else ""


def _listed(profiles: Sequence[Profile]) -> str:
    first = [f"{each.comment or each.names[0]} ({each.mbid})" for each in profiles[:3]]
    if len(profiles) == 1:
        return first[0]
    return f"{len(profiles)} artists: {', '.join(first)}{', ...' if profiles[3:] else ''}"
