"""What a request asks for, checked."""

from typing import Annotated, Any, TypeVar

import flask
import msgspec

from tonewheel.device.errors import TonewheelError
from tonewheel.device.text import printable
from tonewheel.sync.web.collection import HomeCache

Whole = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
T = TypeVar("T")

_LONGEST_TEXT = 1000


def collection() -> HomeCache:
    found: HomeCache = flask.current_app.extensions["collection"]
    return found


def text(name: str) -> str:
    value = flask.request.args.get(name, "")
    if len(value) > _LONGEST_TEXT:
        raise TonewheelError(f"'{name}' has more than {_LONGEST_TEXT:,} characters.")
    return printable(value)


def flag(name: str, default: bool = False) -> bool:
    return bool(value(name, bool, default))


def whole(name: str, default: int, most: int = 2**53) -> int:
    return int(value(name, Annotated[int, msgspec.Meta(ge=0, le=most)], default))


def value(name: str, kind: Any, default: object = None) -> Any:
    return next(iter(values(name, kind)), default)


def values(name: str, kind: Any) -> list[Any]:
    given = filter(None, flask.request.args.getlist(name))
    try:
        return [msgspec.convert(each, kind, strict=False) for each in given]
    except msgspec.ValidationError as error:
        raise TonewheelError(f"'{name}' is wrong: {error}.") from None


def body(kind: type[T]) -> T:
    """It must say that it is JSON, which another site's form can't."""
    if not flask.request.is_json:
        flask.abort(415, "Send JSON, with the Content-Type application/json.")
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TonewheelError(f"The request is wrong: {error}.") from None
