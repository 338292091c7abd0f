"""The pages and the API. A page's data is at the same address under /api."""

from collections.abc import Callable
from typing import Literal

import flask
import msgspec

from tonewheel.sync.refresh.overview import ban
from tonewheel.sync.refresh.players import KnownPlayer, Pin
from tonewheel.sync.web import artists, graphs, players, sources, wheel
from tonewheel.sync.web.asking import (
    Share,
    Whole,
    body,
    collection,
    flag,
    text,
    value,
    values,
    whole,
)
from tonewheel.sync.web.collection import Record
from tonewheel.sync.web.wheel import Remote

PageView = Callable[[], Record]

routes = flask.Blueprint("site", __name__)


def page(path: str, template: str) -> Callable[[PageView], PageView]:
    def register(view: PageView) -> PageView:
        def render() -> str:
            return flask.render_template(template, **view())

        routes.add_url_rule(path, view.__name__, render)
        routes.add_url_rule(f"/api/{path[1:] or 'wheel'}", f"{view.__name__}_data", view)
        return view

    return register


@page("/", "wheel.html")
def front() -> Record:
    return wheel.outline(collection())


@routes.get("/api/wheel/regions")
def wheel_regions() -> Record:
    return wheel.parts(collection(), whole("level", 0), whole("start", 0))


@routes.get("/api/wheel/tracks")
def wheel_tracks() -> Record:
    return wheel.tracks(collection(), whole("start", 0), whole("count", 50, most=500))


@routes.get("/api/next")
def onward() -> Record:
    return wheel.onward(collection(), values("after", Whole))


@routes.get("/api/shuffle")
def shuffle() -> Record:
    decade, seed = whole("decade", 0, most=9999) // 10 * 10, value("seed", Whole)
    return wheel.shuffled(collection(), text("region"), decade, seed, whole("skip", 0, most=3000))


@routes.get("/api/track")
def track() -> Record:
    return collection().track_records([collection().track(whole("id", 0))])[0]


@page("/search", "search.html")
def search() -> Record:
    return artists.search(collection(), text("q"))


@page("/artists", "browser.html")
def browser() -> Record:
    sliders, weight = values("topic", Share), value("weight", Share)
    return artists.browse(collection(), text("name"), sliders, weight, flag("owned", True))


@page("/artist", "artist.html")
def artist() -> Record:
    return artists.artist_page(collection(), text("name"))


@page("/term", "term.html")
def term() -> Record:
    return artists.with_term(collection(), text("q"))


@page("/genres", "ring.html")
def ring() -> Record:
    return graphs.ring(collection(), whole("neighbours", 5, most=8))


@page("/artist/network", "network.html")
def network() -> Record:
    return graphs.network(collection(), text("name"))


@page("/artist/fans", "fans.html")
def fans() -> Record:
    return graphs.fans(collection(), text("name"))


@page("/artist/sunburst", "sunburst.html")
def sunburst() -> Record:
    knowledge, known = artists.known_artist(collection(), text("name"))
    return sources.sunburst(collection().home, knowledge, known, values("term", str))


@page("/players", "players.html")
def all_players() -> Record:
    return players.all_players(collection())


@page("/player", "player.html")
def player() -> Record:
    return players.player_page(collection(), _player(), whole("skip", 0), text("q"))


@page("/player/forecast", "forecast.html")
def forecast() -> Record:
    return players.forecast(collection(), _player(), whole("skip", 0))


class _Pinning(msgspec.Struct):
    key: str
    kind: Literal["track", "album", "playlist"] = "track"
    pinned: bool = True


class _Banning(msgspec.Struct):
    track: Whole
    banned: bool = True


class _CommandRequest(msgspec.Struct):
    command: str


@routes.post("/api/player/pin")
def pin() -> Record:
    asked = body(_Pinning)
    players.set_pin(collection(), _player(), Pin(asked.kind, asked.key), asked.pinned)
    return {"pinned": asked.pinned}


@routes.post("/api/ban")
def ban_track() -> Record:
    asked = body(_Banning)
    ban(collection().home, collection().track(asked.track).id, asked.banned)
    return {"banned": asked.banned}


@routes.route("/api/player/sync", methods=["GET", "POST"])
def sync() -> Record:
    syncs: players.Syncs = flask.current_app.extensions["syncs"]
    if flask.request.method == "POST":
        body(dict)
        syncs.start(_player())
    return syncs.state(_player())


@routes.route("/api/remote", methods=["GET", "POST"])
def steer() -> Record:
    remote: Remote = flask.current_app.extensions["remote"]
    return (
        remote.send(body(_CommandRequest).command)
        if flask.request.method == "POST"
        else remote.state()
    )


def _player() -> KnownPlayer:
    return players.find_player(collection().home, text("id"))
