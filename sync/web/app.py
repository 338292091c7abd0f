"""The site: put together, and served."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.routing import IntegerConverter

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.text import printable
from tonewheel.sync.listener import listening
from tonewheel.sync.web import artists, graphs, media, routes, wheel
from tonewheel.sync.web.collection import HomeCache, Missing
from tonewheel.sync.web.guard import Guard, secured
from tonewheel.sync.web.players import Syncs
from tonewheel.sync.web.wheel import Remote

_LARGEST_BODY = 64_000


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
    with listening(app, host, port) as url:
        yield f"{url}/?token={guard.token}" if guard.token else f"{url}/"


def create_app(home: Home, guard: Guard) -> flask.Flask:
    app, collection = flask.Flask(__name__), HomeCache(home)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_BODY
    app.extensions.update(collection=collection, remote=Remote(collection), syncs=Syncs(home))
    app.url_map.converters["int"] = _Id
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    for helper in (graphs.clock, graphs.counted, graphs.day, graphs.hue):
        app.add_template_filter(helper)
    app.jinja_env.globals.update(direction=graphs.direction, sector=graphs.sector)
    app.before_request(guard.check)
    app.after_request(secured)
    for kind in (HTTPException, TonewheelError, OSError):
        app.register_error_handler(kind, _refusal)
    app.register_blueprint(routes.routes)
    app.register_blueprint(media.routes)
    return app


def _warm_up(app: flask.Flask) -> None:
    """So that the first visitor doesn't wait. What fails here is reported on its page."""
    for template in app.jinja_env.list_templates():
        app.jinja_env.get_template(template)
    collection: HomeCache = app.extensions["collection"]
    with suppress(TonewheelError):
        artists.search(collection, "anyone")
        wheel.outline(collection)


def _refusal(error: Exception) -> flask.Response:
    if isinstance(error, HTTPException):
        message, status = printable(error.description), error.code or 500
    else:
        message, status = printable(error), 404 if isinstance(error, Missing) else 400
    commands = error.commands if isinstance(error, Missing) else ()
    if status in (401, 403):  # such a visitor gets no stylesheet either
        return flask.Response(message, status, mimetype="text/plain")
    if flask.request.path.startswith(("/api/", "/audio/", "/covers/")):
        return flask.make_response({"error": message, "commands": commands}, status)
    page = flask.render_template("empty.html", message=message, commands=commands)
    return flask.make_response(page, status)
