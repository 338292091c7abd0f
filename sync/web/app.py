"""The site as a Flask app: its routes, which check each request, and its server."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from typing import Annotated, Any, Literal, TypeVar

import flask
import msgspec
from werkzeug.exceptions import HTTPException
from werkzeug.routing import IntegerConverter

from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.errors import TonewheelError, has_extra
from tonewheel.device.home import Home
from tonewheel.device.playback.outputs.browser import CueReport
from tonewheel.device.text import minutes_and_seconds, printable
from tonewheel.sync.covers.lookup import release_cover, track_cover
from tonewheel.sync.listener import listening
from tonewheel.sync.refresh.history import ban
from tonewheel.sync.refresh.players import KnownPlayer, Pin
from tonewheel.sync.web import artists, graphs, jobs, media, players, wheel
from tonewheel.sync.web.collection import HomeCache, Missing, Record
from tonewheel.sync.web.guard import Guard, add_security_headers, is_local
from tonewheel.sync.web.live import Live

PageView = Callable[[], Record]
T = TypeVar("T")
_Whole = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
_MAX_TEXT, _MAX_BODY = 1000, 64_000
_Text = Annotated[str, msgspec.Meta(max_length=_MAX_TEXT)]

routes = flask.Blueprint("site", __name__)


def page(path: str, template: str) -> Callable[[PageView], PageView]:
    def register(view: PageView) -> PageView:
        def render() -> str:
            flask.g.marks = _live().look()  # before the view, so that no change is missed
            return flask.render_template(template, **view())

        routes.add_url_rule(path, view.__name__, render)
        routes.add_url_rule(f"/api/{path[1:] or 'wheel'}", f"{view.__name__}_data", view)
        return view

    return register


@page("/", "wheel.html")
def front() -> Record:
    return wheel.outline(_collection())


@routes.get("/api/wheel/regions")
def wheel_regions() -> Record:
    return wheel.subregions(_collection(), _whole("level", 0), _whole("start", 0))


@routes.get("/api/wheel/tracks")
def wheel_tracks() -> Record:
    return wheel.tracks(_collection(), _whole("start", 0), _whole("count", 50, maximum=500))


@routes.get("/api/next")
def next_track() -> Record:
    return wheel.next_track(_collection(), _values("after", _Whole))


@routes.get("/api/shuffle")
def shuffle() -> Record:
    decade, seed = _whole("decade", 0, maximum=9999) // 10 * 10, _value("seed", _Whole)
    return wheel.shuffled(
        _collection(), _text("region"), decade, seed, _whole("skip", 0, maximum=3000)
    )


@routes.get("/api/track")
def track() -> Record:
    return _collection().track_records([_collection().track(_whole("id", 0))])[0]


@page("/search", "search.html")
def search() -> Record:
    return artists.search(_collection(), _text("q"))


@page("/artists", "browser.html")
def browser() -> Record:
    if not _collection().knowledge:
        return artists.library_artists(_collection(), _whole("skip", 0))
    sliders, weight = _values("topic", _Fraction), _value("weight", _Fraction)
    return artists.browse(_collection(), _text("name"), sliders, weight, _flag("owned", True))


@page("/discover", "discover.html")
def discover() -> Record:
    return artists.discoveries(_collection())


@page("/artist", "artist.html")
def artist() -> Record:
    return artists.artist_page(_collection(), _text("name"))


@page("/term", "term.html")
def term() -> Record:
    return artists.with_term(_collection(), _text("q"))


@page("/genres", "ring.html")
def ring() -> Record:
    return graphs.ring(_collection(), _whole("neighbours", 5, maximum=8))


@page("/artist/network", "network.html")
def network() -> Record:
    return graphs.network(_collection(), _text("name"))


@page("/artist/fans", "fans.html")
def fans() -> Record:
    return graphs.fans(_collection(), _text("name"))


@page("/artist/sunburst", "sunburst.html")
def sunburst() -> Record:
    return artists.sunburst(_collection(), _text("name"), _values("term", str), _whole("skip", 0))


@page("/players", "players.html")
def all_players() -> Record:
    return players.all_players(_collection())


@page("/player", "player.html")
def player() -> Record:
    known = _player()
    shown = players.player_page(_collection(), known, _whole("skip", 0), _text("q"))
    return shown | {"sync": _live().jobs.state(known.id)}


@page("/player/forecast", "forecast.html")
def forecast() -> Record:
    known = _player()
    is_syncing = _live().jobs.state(known.id)["state"] == "running"
    return players.forecast(_collection(), known, _whole("skip", 0), is_syncing=is_syncing)


@page("/bans", "bans.html")
def bans() -> Record:
    return players.bans(_collection(), _whole("skip", 0))


@page("/setup", "setup.html")
def setup() -> Record:
    _require_local()
    return jobs.setup_page(_live().jobs, _collection().home)


@routes.get("/api/setup/folders")
def folders() -> Record:
    _require_local()
    return jobs.folders(_text("q"))


@routes.get("/api/state")
def state() -> Record:
    return _live().state(_text("after"))


class _PinRequest(msgspec.Struct):
    key: str
    kind: Literal["track", "album", "playlist"] = "track"
    pinned: bool = True


class _BanRequest(msgspec.Struct):
    track: _Whole
    banned: bool = True


class _CommandRequest(msgspec.Struct):
    command: str


class _TabRequest(msgspec.Struct):
    """What a page sends: how far its sound has got, and perhaps a command."""

    tab: Annotated[str, msgspec.Meta(min_length=1, max_length=40)]
    number: _Whole
    player: Literal["remote", "browser"] = "browser"
    command: str = ""
    track: _Whole | None = None
    """The command is dropped if the player has left this track."""
    take: bool = False
    """Whether the browser's sound moves to this tab."""
    reports: list[CueReport] = []


class _MusicRequest(msgspec.Struct):
    folder: _Text


class _PlayerRequest(msgspec.Struct):
    folder: _Text
    name: _Text = ""
    gigabytes: Annotated[float, msgspec.Meta(ge=0.000_001, le=1e6)] | None = None
    adopt: bool = False


@routes.post("/api/player/pin")
def pin() -> Record:
    request = _body(_PinRequest)
    players.set_pin(_collection(), _player(), Pin(request.kind, request.key), request.pinned)
    return {"pinned": request.pinned}


@routes.post("/api/ban")
def ban_track() -> Record:
    request = _body(_BanRequest)
    ban(_collection().home, _collection().track(request.track).id, request.banned)
    _live().look()
    return {"banned": request.banned}


@routes.route("/api/player/sync", methods=["GET", "POST"])
def sync() -> Record:
    if flask.request.method == "POST":
        _body(dict)
        jobs.sync_player(_live().jobs, _collection().home, _player())
    return _live().jobs.state(_player().id)


@routes.post("/api/setup/music")
def add_music() -> Record:
    _require_local()
    jobs.add_music(_live().jobs, _collection().home, _body(_MusicRequest).folder)
    return _live().jobs.state("music")


@routes.post("/api/setup/player")
def add_player() -> Record:
    _require_local()
    request = _body(_PlayerRequest)
    asked = Asked(size=round(1e9 * (request.gigabytes or 0)), name=request.name or None)
    jobs.add_player(_live().jobs, _collection().home, request.folder, asked, request.adopt)
    return _live().jobs.state("player")


@routes.route("/api/remote", methods=["GET", "POST"])
def steer() -> Record:
    remote = _live().remote
    remote.connect()
    if flask.request.method == "POST":
        remote.send(_body(_CommandRequest).command)
    return found if (found := remote.state())["running"] else {"running": False}


@routes.post("/api/state")
def steer_from_tab() -> Record:
    request, live = _body(_TabRequest), _live()
    live.browser.report(request.tab, request.reports)
    if not live.is_first_time(request.tab, request.number):
        return live.state()
    if request.take:
        live.browser.move_to(request.tab)
    if request.command and request.player == "remote":
        live.remote.send(request.command, request.track)
    elif request.command:
        live.browser.send(request.command, request.tab, request.track)
    return live.state()


# Media are named by ID, so nothing outside the library can be reached.
@routes.get("/audio/<int:track_id>")
def audio(track_id: int) -> flask.Response:
    return media.audio(_collection().home, _collection().track(track_id), decode=_flag("decode"))


@routes.get("/covers/<int:track_id>")
def cover(track_id: int) -> flask.Response:
    found = _collection().track(track_id)
    jpeg = track_cover(_collection().home, found)
    return media.cover(jpeg, found.tags.album_key or found.label, small=_flag("small"))


@routes.get("/covers/at/<int:position>")
def cover_at(position: int) -> flask.Response:
    ids = _collection().require_wheel().ids
    return cover(int(ids[position % len(ids)]))


@routes.get("/covers/release/")
@routes.get("/covers/release/<mbid>")
def cover_of_release(mbid: str = "") -> flask.Response:
    return media.cover(release_cover(_collection().home, mbid), mbid, small=_flag("small"))


def _player() -> KnownPlayer:
    return players.find_player(_collection().home, _text("id"))


def _collection() -> HomeCache:
    found: HomeCache = flask.current_app.extensions["collection"]
    return found


def _live() -> Live:
    found: Live = flask.current_app.extensions["live"]
    return found


def _require_local() -> None:
    if not is_local():
        flask.abort(403, "Only a browser on the same machine may name folders.")


def _text(name: str) -> str:
    value = flask.request.args.get(name, "")
    if len(value) > _MAX_TEXT:
        raise TonewheelError(f"'{name}' has more than {_MAX_TEXT:,} characters.")
    return printable(value)


def _flag(name: str, default: bool = False) -> bool:
    return bool(_value(name, bool, default))


def _whole(name: str, default: int, maximum: int = 2**53) -> int:
    return int(_value(name, Annotated[int, msgspec.Meta(ge=0, le=maximum)], default))


def _value(name: str, kind: Any, default: object = None) -> Any:
    return next(iter(_values(name, kind)), default)


def _values(name: str, kind: Any) -> list[Any]:
    given = filter(None, flask.request.args.getlist(name))
    try:
        return [msgspec.convert(each, kind, strict=False) for each in given]
    except msgspec.ValidationError as error:
        raise TonewheelError(f"'{name}' is wrong: {error}.") from None


def _body(kind: type[T]) -> T:
    """Decode the request's JSON. Another site's form can't send the content type it demands."""
    if not flask.request.is_json:
        flask.abort(415, "Send JSON, with the Content-Type application/json.")
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TonewheelError(f"The request is wrong: {error}.") from None


class _Id(IntegerConverter):
    regex = "[0-9]{1,16}"


@contextmanager
def web_pages(
    home: Home, host: str = "127.0.0.1", port: int = 0, guard: Guard | None = None
) -> Iterator[str]:
    """Serve in a thread, and yield the address to open. Port 0 is any free one."""
    guard = guard or Guard.for_host(home, host)
    app = create_app(home, guard)
    _warm_up(app)
    # `live` closes first, since the server can't stop while a request is waiting for news.
    with listening(app, host, port) as url, closing(app.extensions["live"]):
        yield f"{url}/?token={guard.token}" if guard.token else f"{url}/"


def create_app(home: Home, guard: Guard) -> flask.Flask:
    app, collection = flask.Flask(__name__), HomeCache(home)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_BODY
    app.extensions.update(collection=collection, live=Live(collection))
    app.url_map.converters["int"] = _Id
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    wording = (minutes_and_seconds, graphs.counted, graphs.day, graphs.moment)
    for helper in (*wording, graphs.hue, graphs.colour):
        app.add_template_filter(helper)
    app.jinja_env.globals.update(
        direction=graphs.direction, sector=graphs.sector, has_extra=has_extra, is_local=is_local
    )
    app.before_request(guard.check)
    app.after_request(add_security_headers)
    for kind in (HTTPException, TonewheelError, OSError):
        app.register_error_handler(kind, _error_response)
    app.register_blueprint(routes)
    return app


def _warm_up(app: flask.Flask) -> None:
    """Fill the caches, so that the first visitor doesn't wait. A failure shows on its page."""
    for template in app.jinja_env.list_templates():
        app.jinja_env.get_template(template)
    collection: HomeCache = app.extensions["collection"]
    with suppress(TonewheelError):
        artists.search(collection, "anyone")
        wheel.outline(collection)
    with suppress(TonewheelError):
        if collection.knowledge:
            import_module("scipy.sparse.csgraph")  # for `graphs`


def _error_response(error: Exception) -> flask.Response:
    if isinstance(error, HTTPException):
        message, status = printable(error.description), error.code or 500
    else:
        message, status = printable(error), 404 if isinstance(error, Missing) else 400
    commands = error.commands if isinstance(error, Missing) else ()
    if (home := _collection().home) != Home.at():
        commands = tuple(f"{each} --home {shlex.quote(printable(home.path))}" for each in commands)
    hints = {"commands": commands}
    if isinstance(error, Missing) and error.suggestions:
        hints["suggestions"] = tuple(error.suggestions)
    if status in (401, 403):  # such a visitor gets no stylesheet either
        return flask.Response(message, status, mimetype="text/plain")
    if flask.request.path.startswith(("/api/", "/audio/", "/covers/")):
        return flask.make_response({"error": message, **hints}, status)
    html = flask.render_template("empty.html", message=message, **hints)
    return flask.make_response(html, status)
