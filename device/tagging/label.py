"""The label in front of a comment or a file name, such as '042 (h2a)'.

It names its value, so that it can't be mistaken for a track number and is found again anywhere.
"""

import re

_LABEL = re.compile(r"\A[0-9]{3,} \((?:h2a|wheel)\)(?: |\Z)")


def make_label(value: str, number: int, highest: int) -> str:
    return f"{number:0{max(3, len(str(highest)))}} ({value})"


def label_of(text: str) -> str:
    found = _LABEL.match(text)
    return found[0].rstrip() if found else ""


def without_label(text: str) -> str:
    return _LABEL.sub("", text)


def with_label(text: str, label: str) -> str:
    """In place of any that it has. An empty label leaves it with none."""
    return " ".join(filter(None, [label, without_label(text)]))
