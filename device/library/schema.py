"""The tables of library.db. Each script is one format version."""

MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value);
    CREATE TABLE roots (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE);
    CREATE TABLE tracks (
        id INTEGER PRIMARY KEY, root INTEGER NOT NULL, path BLOB NOT NULL,
        start REAL NOT NULL, stop REAL, seconds REAL NOT NULL, size INTEGER NOT NULL,
        stamp INTEGER NOT NULL, audio_hash INTEGER NOT NULL, missing INTEGER NOT NULL,
        title TEXT, artist TEXT, main_artist TEXT, artist_key TEXT,
        album TEXT, album_artist TEXT, album_key TEXT, disc INTEGER, number INTEGER,
        year INTEGER, genre TEXT, artist_mbid TEXT, album_mbid TEXT,
        gain_db REAL, peak REAL, tagged INTEGER, words TEXT,
        edition INTEGER NOT NULL DEFAULT (random())
    );
    CREATE INDEX tracks_by_path ON tracks (root, path, stamp, missing);
    CREATE INDEX tracks_by_audio ON tracks (audio_hash);
    CREATE INDEX tracks_by_presence ON tracks (missing, id, edition);
    CREATE INDEX tracks_by_words ON tracks (words, missing);
    CREATE INDEX tracks_by_artist ON tracks (artist_key);
    CREATE INDEX tracks_by_album ON tracks (album_key);
    CREATE TABLE failures (
        root INTEGER, path BLOB, stamp INTEGER NOT NULL, reason TEXT NOT NULL,
        PRIMARY KEY (root, path)
    )
    """,
    # No table changes. Other formats of the home do, and this makes 0.1.0 refuse it as a whole.
    "",
)
