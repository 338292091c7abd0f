"""Read Last.fm's scrobbles from CSV, as export tools write it and spreadsheets save it again."""

import csv
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from operator import itemgetter
from typing import NamedTuple

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.rows import Entries, Reference, Row

# The names that each column goes by, without spaces, hyphens and underscores.
_COLUMNS = {
    "artist": ("artist", "artistname"),
    "title": ("track", "trackname", "title", "tracktitle", "song", "name"),
    "album": ("album", "albumname", "albumtitle", "release"),
    "mbid": ("trackmbid", "recordingmbid", "trackid", "mbid"),
    "unix": ("uts", "dateuts", "unixtime", "timestamp"),
    "date": ("utctime", "datetime", "date", "time", "playedat"),
}
_WITHOUT_HEADER = {"artist": 0, "album": 1, "title": 2, "date": 3}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"(.{6,20}?)(?:,?\s+|T)(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*([ap]m)?"
    r"\s*(?:z|utc|gmt|([+-])(\d\d):?(\d\d))?",
    re.IGNORECASE,
)
_SLASHED_DAY = re.compile(r"\b(\d\d?)[/-](\d\d?)[/-]\d{2,4},?\s+\d\d?:\d\d")
_UNIX = re.compile(r"(\d{1,10})(?:\d{3})?(?:[.,]0+)?")
_THOUSANDS = re.compile(r"[\s,.'’](?=\d{3})")
_SPREADSHEET_DAYS = re.compile(r"\d{5}[.,]\d+")
_DAYS_BEFORE_1970 = 25_569


class Layout(NamedTuple):
    delimiter: str
    columns: dict[str, int]


def layout_of(lines: Sequence[str]) -> Layout | None:
    """Find the columns from a file's first lines, or return None if it is no such table."""
    for line in lines:
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:5000]], delimiter=delimiter, skipinitialspace=True), [])
            if columns := _header(cells):
                return Layout(delimiter, columns)
            if len(cells) > 3 and _DATE.fullmatch(cells[3].strip()):
                return Layout(delimiter, _WITHOUT_HEADER)
    return None


def _header(cells: Sequence[str]) -> dict[str, int]:
    # One tool names its last column "Date#" and the user.
    names = [re.sub(r"[\s_\ufeff-]|\b#.*", "", cell.lower()) for cell in cells]
    columns = {
        column: names.index(name)
        for column, known in _COLUMNS.items()
        for name in reversed(known)
        if name in names
    }
    is_whole = {"artist", "title"} <= columns.keys() and {"unix", "date"} & columns.keys()
    return columns if is_whole else {}


def table_entries(name: str, text: str, layout: Layout, *, loved: bool) -> Entries:
    read_day = cache(partial(_day, is_month_first=_is_month_first(name, text)))
    # A column that the table lacks is read from an empty cell, which each row gets at its end.
    fields = itemgetter(*(layout.columns.get(column, -1) for column in _COLUMNS))
    padding = [""] * (max(layout.columns.values()) + 1)
    parse = partial(_row, fields, read_day, loved)
    lines = (line[0] for line in re.finditer(".*\n?", text))  # StringIO would take 4 bytes a letter
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True)
    artist = layout.columns["artist"]
    try:
        for cells in reader:
            if len(cells) - cells.count("") < 2:  # an empty row, or a title above the table
                continue
            if "artist" not in "".join(cells[artist : artist + 1]).lower() or not _header(cells):
                yield f"line {reader.line_num}", partial(parse, cells + padding)
    except csv.Error as error:
        raise TonewheelError(f"{name}, line {reader.line_num}: {error}.") from None


def _row(
    fields: Callable[[list[str]], Sequence[str]],
    read_day: Callable[[str], float],
    loved: bool,
    cells: list[str],
) -> Row:
    artist, title, album, mbid, unix, date = map(str.strip, fields(cells))
    if found := _UNIX.fullmatch(unix) or _UNIX.fullmatch(_THOUSANDS.sub("", unix or date)):
        when = float(found[1])
    else:  # as when a spreadsheet has rounded the Unix time to 1.70407E+09
        when = _time(date or unix, read_day)
    reference = Reference(artist, title, album, mbid)
    if loved:
        return Row("like", reference, "like", when)
    return Row("scrobble", reference, "finished", when)


def _time(text: str, read_day: Callable[[str], float]) -> float:
    """Read a date with a time of day. Last.fm's are in UTC."""
    if found := _DATE.fullmatch(text):
        day, hours, minutes, seconds, half, sign, zone_hours, zone_minutes = found.groups()
        hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
        zone = 60 * int(sign + zone_hours) + int(sign + zone_minutes) if sign else 0
        return read_day(day) + 60 * (60 * hour + int(minutes) - zone) + int(seconds or 0)
    if _SPREADSHEET_DAYS.fullmatch(text):
        return float(round((float(text.replace(",", ".")) - _DAYS_BEFORE_1970) * 86_400))
    raise ValueError(f"the date must be like 31 Mar 2026 20:15, not '{text}'")


def _day(text: str, is_month_first: bool) -> float:
    parts = re.findall(r"\w+", text.lower())
    try:
        day, month, year = parts
        if len(day) == 4 and day.isdigit():
            day, year = year, day
        elif day.isalpha() or (is_month_first and month.isdigit() and "." not in text):
            day, month = month, day
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        century = 0 if len(year) > 2 else 1900 if int(year) >= 70 else 2000
        return datetime(century + int(year), number, int(day), tzinfo=UTC).timestamp()
    except ValueError:
        raise ValueError(f"the day must be like 31 Mar 2026, not '{text}'") from None


def _is_month_first(name: str, text: str) -> bool:
    """Tell 02/01/2024 from 01/02/2024 by the file's other dates, or refuse to guess."""
    ambiguous = None
    for found in _SLASHED_DAY.finditer(text) if _SLASHED_DAY.search(text, 0, 100_000) else ():
        first, second = int(found[1]), int(found[2])
        if max(first, second) > 12:
            return second > 12
        if first != second:
            ambiguous = ambiguous or found
    if ambiguous:
        line = text.count("\n", 0, ambiguous.start()) + 1
        raise TonewheelError(
            f"{name}, line {line}: '{ambiguous[0]}' may begin with the day or the month. "
            "Import the file as it was exported, or save its dates like 2026-03-31 20:15."
        )
    return False
