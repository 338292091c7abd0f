"""Doubles of the services, each on its own port, and a library to fetch for."""

import json
import re
import uuid
from dataclasses import dataclass, field
from pathlib import PurePath

from tests.covers.pictures import picture
from tests.fetch.network import redirect
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.tags import make_tags
from tonewheel.sync.artists.store import PageStore
from tonewheel.sync.fetch.run import fetch

MEMBER_OF_BAND = "5be4c609-9afa-4ea0-910b-12ffb71e3821"


def mbid_of(*parts):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, repr(parts)))


@dataclass
class Act:
    """An artist as the services know it."""

    name: str
    comment: str = ""
    albums: tuple = ()
    """Titles, or pairs of title and year."""
    songs: tuple = ()
    aliases: tuple = ()
    relations: list = field(default_factory=list)
    votes: int = 40
    """For its main tag. This many make it well known."""

    @property
    def mbid(self):
        return mbid_of(self.name, self.comment)

    @property
    def item(self):
        return f"Q{int(self.mbid[:8], 16)}"

    @property
    def article(self):
        return f"{self.name} ({self.comment or 'band'})"

    def json(self):
        votes = {"pop": 1, "surf": self.votes, "bad": -1}
        link = {"resource": f"https://www.wikidata.org/wiki/{self.item}"}
        return {
            "id": self.mbid,
            "name": self.name,
            "sort-name": self.name,
            "disambiguation": self.comment,
            "aliases": [{"name": alias} for alias in self.aliases],
            "tags": [{"name": n, "count": c} for n, c in votes.items()],
            "relations": [{"type": "wikidata", "type-id": "", "url": link}, *self.relations],
        }

    def records(self, entity):
        titles = self.songs if entity == "recording" else self.albums
        return [
            {
                "id": mbid_of(self.mbid, each),
                "title": each if isinstance(each, str) else each[0],
                "first-release-date": "" if isinstance(each, str) else f"{each[1]}-05-01",
                "primary-type": "Album",
                "artist-credit": [{"artist": {"id": self.mbid}}],
            }
            for each in titles
        ]


class World:
    def __init__(self, home, clock, serve):
        self.home, self.clock = home, clock
        self.acts, self.art, self.results, self.files = [], {}, [], {}
        self.musicbrainz = serve(self.answer_musicbrainz)
        self.wikidata = serve(self._wikidata)
        self.wikipedia = serve(self._wikipedia)
        self.coverartarchive = serve(self._coverartarchive)
        self.archive = serve(lambda request: picture(self.art[request.path[1:]]))
        self.listenbrainz = serve(lambda request: [])
        self.lastfm = serve(lambda request: {"error": 6, "message": "not found"})
        self.searxng = serve(self._searxng)
        self.site = serve(lambda request: self.files.get(request.path))
        self._tracks = 0
        self.configure()

    def configure(self, mbids=None, **changes):
        settings = {
            "contact": "me@example.org",
            "musicbrainz_url": f"{self.musicbrainz.url}/ws/2",
            "wikidata_url": f"{self.wikidata.url}/w/api.php",
            "wikipedia_url": f"{self.wikipedia.url}/w/api.php",
            "coverartarchive_url": self.coverartarchive.url,
            "listenbrainz_url": self.listenbrainz.url,
            "lastfm_url": f"{self.lastfm.url}/2.0/",
            "private_hosts": [self.archive.place, self.site.place],
        }
        lines = ["[fetch]", *(f"{k} = {json.dumps(v)}" for k, v in (settings | changes).items())]
        lines += ["[fetch.mbids]", *(f'"{k}" = "{v}"' for k, v in (mbids or {}).items())]
        self.home.path.mkdir(parents=True, exist_ok=True)
        self.home.settings_file.write_text("\n".join(lines))

    def own(self, artist, album="", title="Track 1", path=None, **tags):
        """Put a track in the library, as a scan would. Returns its album's key."""
        self._tracks += 1
        root = self.home.path.parent / "music"
        relative = PurePath(path or f"{self._tracks}.mp3")
        raw = {"artist": artist, "album": album, "title": title, "genre": "Surf", **tags}
        made = make_tags({key: str(value) for key, value in raw.items() if value}, relative)
        with Library(self.home, write=True) as library:
            library.folders.add(root)
            track = Track(self._tracks, root / relative, 0, None, 200, 1, False, made)
            library.put([LibraryEntry(track, 0, self._tracks)])
        return made.album_key

    def lists(self, *arguments, **details):
        self.acts.append(Act(*arguments, **details))
        return self.acts[-1]

    def fetch(self, *names, **options):
        return fetch(self.home, names, clock=self.clock, **options)

    def facts(self, name):
        with PageStore(self.home) as store:
            return store.facts(name)

    def pages(self, name):
        with PageStore(self.home) as store:
            return store.pages(name)

    def answer_musicbrainz(self, request):
        before = self.musicbrainz.requests[-2:-1]
        if before and request.time - before[0].time < 1:
            return 503, {}, {"error": "Your requests are exceeding the allowable rate limit."}
        entity, _, mbid = request.path.removeprefix("/ws/2/").partition("/")
        if mbid:
            return next((act.json() for act in self.acts if act.mbid == mbid), None)
        query = request.query.get("query", "")
        quoted = re.findall(r'"((?:[^"\\]|\\.)*)"', query)
        phrases = [re.sub(r"\\(.)", r"\1", phrase).lower() for phrase in quoted]

        def hit(*texts):  # like a real search, it finds more than was meant
            return not query or any(phrase in text.lower() for phrase in phrases for text in texts)

        if entity == "artist":
            found = [act.json() for act in self.acts if hit(act.name, *act.aliases)]
        else:
            acts = [act for act in self.acts if act.mbid in (query or request.query["artist"])]
            found = [each for act in acts for each in act.records(entity) if hit(each["title"])]
        start = int(request.query.get("offset", 0))
        return {f"{entity}s": found[start : start + int(request.query["limit"])]}

    def _wikidata(self, request):
        for act in self.acts:
            if act.item == request.query["ids"]:
                links = {"enwiki": {"site": "enwiki", "title": act.article}}
                return {"entities": {act.item: {"id": act.item, "sitelinks": links}}}
        return {"error": {"code": "no-such-entity"}}

    def _wikipedia(self, request):
        (act,) = (act for act in self.acts if act.article == request.query["titles"])
        page = {
            "title": act.article,
            "pageprops": {"wikibase_item": act.item},
            "extract": f"{act.article} play surf music.\n\n\n== References ==\nA book.\n\n"
            "== Members ==\nAnn Lee – drums",
            "original": {"source": "https://images.test/band.jpg"},
            "extlinks": [{"*": "https://www.youtube.com/watch?v=1"}, {"*": "javascript:x.mp3"}],
        }
        return {"query": {"pages": {"12": page}}}

    def _coverartarchive(self, request):
        mbid = request.path.split("/")[2]
        return redirect(f"{self.archive.url}/{mbid}") if mbid in self.art else None

    def _searxng(self, request):
        urls = [url if "//" in url else self.site.url + url for url in self.results]
        return {"results": [{"url": url} for url in urls], "unresponsive_engines": []}
