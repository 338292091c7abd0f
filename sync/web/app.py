"""Assemble the site as a Flask app, and serve it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.routing import IntegerConverter

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.text import minutes_and_seconds, printable
from tonewheel.sync.listener import listening
from tonewheel.sync.web import artists, graphs, routes, wheel
from tonewheel.sync.web.collection import HomeCache, Missing
from tonewheel.sync.web.guard import Guard, add_security_headers
from tonewheel.sync.web.players import Syncs
from tonewheel.sync.web.wheel import Remote

_MAX_BODY = 64_000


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
    app.config["MAX_CONTENT_LENGTH"] = _MAX_BODY
    app.extensions.update(collection=collection, remote=Remote(collection), syncs=Syncs(home))
    app.url_map.converters["int"] = _Id
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    for helper in (minutes_and_seconds, graphs.counted, graphs.day, graphs.hue):
        app.add_template_filter(helper)
    app.jinja_env.globals.update(direction=graphs.direction, sector=graphs.sector)
    app.before_request(guard.check)
    app.after_request(add_security_headers)
    for kind in (HTTPException, TonewheelError, OSError):
        app.register_error_handler(kind, _error_response)
    app.register_blueprint(routes.routes)
    return app


def _warm_up(app: flask.Flask) -> None:
    """Fill the caches, so that the first visitor doesn't wait. A failure shows on its page."""
    for template in app.jinja_env.list_templates():
        app.jinja_env.get_template(template)
    collection: HomeCache = app.extensions["collection"]
    with suppress(TonewheelError):
        artists.search(collection, "anyone")
        wheel.outline(collection)


def _error_response(error: Exception) -> flask.Response:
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
