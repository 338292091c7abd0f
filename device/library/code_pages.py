"""Read the text of old tags and CUE sheets, which is in the code page of whoever wrote it."""

import codecs
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "big5", "cp949", "koi8-r", "cp866"),
)
_WESTERN = CODE_PAGES[0]
_LATIN = (_WESTERN, "cp1250", "cp1254")
_ODD = "øØìýÝþÞðæõ".encode(_WESTERN)
"""Rare in the West, while these bytes are everyday letters in Czech, Polish or Turkish."""
# Western text seldom has three accented letters in a row, or a symbol within a word.
_SYMBOL = rb"[\x81\x83\x86-\x89\x8f\x98\x9d\x9f\xa2-\xa9\xac\xaf\xb1-\xb3\xb5\xb6\xb8\xb9\xbc-\xbf]"
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{3}|(?<![A-Za-z])[\x80-\xff]{2}(?![A-Za-z])"
    rb"|[A-Za-z\x80-\xff]%s[A-Za-z\x80-\xff]|(?:[\x81-\x9f][\x40-\xfc]){2}" % _SYMBOL
)
_WORTH_ASKING = re.compile(rb"(?s)([\x80-\xff]).*(?!\1)[\x80-\xff]|[%s]" % _ODD)
"""Two different accented letters, or an odd one."""
# Shift-JIS kana, which chardet misses in a text that has little else.
_KANA = re.compile(rb"(?:\x82[\x9f-\xf1]|\x83[\x40-\x96]){3}")
# The apostrophes of "Rock’n’Roll", each with its next letter, are also two Japanese characters.
_APOSTROPHE = re.compile(rb"(?<=[A-Za-z])(?<![\x80-\xff].)\x92(?=[A-Za-z]\x92[A-Za-z])")
# Italian accents end their words. The same bytes are Czech letters, which stand anywhere.
_ITALIAN = re.compile(rb"[\xc8\xe0\xe8\xe9\xec\xf2\xf9](?![A-Za-z\x80-\xff])")
# One or two letters of another code page can be valid UTF-8 by chance, like the Russian "Её".
_NO_CHANCE = re.compile(r"[^\0-\x7f]{3}|[A-Za-z][À-ſ’]|[À-ſ][A-Za-z]")
_FEWEST_BYTES = 6
"""Fewer than this beyond ASCII make words in many code pages."""
# How many times likelier than the next reading the best one must be.
_SURE = 1.5


@dataclass(frozen=True)
class LibrarySettings:
    code_page: str = ""
    """The code page of old tags and CUE sheets, such as `cp1250`. Without it, a scan guesses."""

    def __post_init__(self) -> None:
        try:
            is_usable = b"Az 09\n".decode(self.code_page or "ascii") == "Az 09\n"
        except (LookupError, ValueError):
            is_usable = False
        if not is_usable:
            raise ValueError(f"'code_page' must be one like cp1251, not {self.code_page!r}.")


class Reading(NamedTuple):
    code_page: str
    is_sure: bool = True

    def text(self, data: bytes) -> str:
        return data.decode(self.code_page, errors="replace")

    @property
    def problem(self) -> str:
        if self.is_sure:
            return ""
        return (
            f"it plays, but its names are in an old code page, which may not be {self.code_page} "
            "as guessed. Set code_page under [library] in settings.toml, and scan again"
        )


def reading_of(data: bytes, code_page: str = "") -> Reading:
    """Find how to decode names of unknown encoding. `code_page` is the listener's setting."""
    with suppress(UnicodeError):
        data.decode()
        return Reading("utf-8-sig")
    looks_western = not _NOT_WESTERN.search(_APOSTROPHE.sub(b"'", data))
    with suppress(UnicodeError):
        # A collection from Russia also has Björk, who must not become "Bjцrk".
        if code_page and (_is_latin(data.decode(code_page)) or not looks_western):
            return Reading(code_page)
    with suppress(UnicodeError):
        if _KANA.search(data) and data.decode("cp932"):
            return Reading("cp932")
    if looks_western and (code_page or not _WORTH_ASKING.search(data)):
        return Reading(_WESTERN)
    if looks_western and _ITALIAN.sub(b"", data).isascii():
        return Reading(_WESTERN, is_sure=set(_ODD).isdisjoint(data))
    return _detected(data, looks_western)


def as_utf_8(data: bytes) -> str | None:
    """Decode one name if it is surely UTF-8, even where a tag's length has cut its last letter."""
    with suppress(UnicodeError):
        text, _ = codecs.utf_8_decode(data, "strict", False)
        if _NO_CHANCE.search(text):
            return text
    return None


def _detected(data: bytes, looks_western: bool) -> Reading:
    import chardet  # 35 MB, which only a scan's workers ever load

    pages = _LATIN if looks_western else CODE_PAGES
    scores: dict[str, tuple[float, str]] = {}
    for found in chardet.detect_all(data, ignore_threshold=True, include_encodings=pages):
        name = codecs.lookup(found["encoding"] or _WESTERN).name
        scores.setdefault(Reading(name).text(data), (found["confidence"], name))
    as_western = Reading(_WESTERN).text(data)
    western = scores.pop(as_western, (0, ""))[0]
    (best, name), (second, _), *_ = *scores.values(), (0, ""), (0, "")
    if best <= western * (_SURE if looks_western else 1):
        return Reading(_WESTERN, is_sure=looks_western or western > _SURE * best)
    # One odd letter is as likely a foreign word, as in "Crêpe", so it only raises a doubt.
    if looks_western and len(set(Reading(name).text(data)) - set(as_western)) < 2:
        return Reading(_WESTERN, is_sure=set(_ODD).isdisjoint(data))
    is_enough = sum(byte > 127 for byte in data) >= _FEWEST_BYTES
    return Reading(name, is_enough and best >= _SURE * max(second, western))


def _is_latin(text: str) -> bool:
    letters = (c for c in set(text) if c.isalpha() or unicodedata.category(c) == "Co")
    return all(unicodedata.name(c, "").startswith("LATIN") for c in letters)
