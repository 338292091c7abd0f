import json
import os
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import TONEWHEEL, TONEWHEEL_SYNC, records

MADE_IN = "/srv/tonewheel-fixture"
ABSOLUTE_PATHS = {
    "library.db": [("roots", "path")],
    "players.db": [("players", "target"), ("pins", "key")],
}


class Released:
    """The folders `home`, `card` and `Music` from make_0_1_0.py, unpacked into `top`."""

    def __init__(self, top):
        self.top, self.home, self.card, self.music = top, top / "home", top / "card", top / "Music"
        with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
            archive.extractall(top)
        self._move_paths()
        facts = json.loads((top / "facts.json").read_text().replace(MADE_IN, str(top)))
        self.printed, self.unlabelled = facts["printed"], facts["unlabelled"]

    def ask(self, line, *more, within=(), **options):
        """`line` is a home, a program and its arguments, like the keys of `printed`."""
        home, name, *words = line.split()
        program = [*within, *{"tonewheel": TONEWHEEL, "tonewheel-sync": TONEWHEEL_SYNC}[name]]
        return records("--home", self.top / home, *words, *more, program=program, **options)

    def _move_paths(self):
        """With plain SQL, so that no code under test has touched the files."""
        for name, columns in ABSOLUTE_PATHS.items():
            for path in self.home.glob(f"*/{name}"):
                with closing(sqlite3.connect(path)) as database, database:
                    for table, column in columns:
                        database.execute(
                            f"UPDATE {table} SET {column} = CAST(replace({column}, ?, ?) AS BLOB)",
                            [MADE_IN, os.fspath(self.top)],
                        )


@pytest.fixture
def old(tmp_path):
    return Released(tmp_path.resolve())
