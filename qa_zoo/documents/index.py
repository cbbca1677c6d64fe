"""The search index of some paths: one SQLite file in the cache, kept in step with the documents."""

import hashlib
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from qa_zoo.documents import formats
from qa_zoo.documents.finding import Found, find, is_within
from qa_zoo.documents.passages import Passage, cut
from qa_zoo.documents.search import Search, search
from qa_zoo.documents.words import TOKENIZER, words
from qa_zoo.errors import InputError
from qa_zoo.system.console import say
from qa_zoo.system.files import cache_dir, naming, user_path

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Result = TypeVar("Result")

VERSION = 1  # raise it with any change to the tables, or to how files are read and cut

_SAVE_SECONDS = 2  # of work that a kill can lose
_UNUSED_SECONDS = 30 * 24 * 3600  # after which an index is removed, when another is made
_SEARCHED = "name, title, headings, text"
_SCHEMA = f"""
BEGIN;
CREATE TABLE state (digest TEXT, passages INTEGER);
INSERT INTO state VALUES ('', 0);
CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp TEXT, problem TEXT);
CREATE INDEX skipped ON files (path) WHERE problem != '';
CREATE TABLE passages (id INTEGER PRIMARY KEY, file INTEGER, {_SEARCHED}, unit, places);
CREATE INDEX by_file ON passages (file);
CREATE VIRTUAL TABLE words USING fts5(
    {_SEARCHED}, content=passages, content_rowid=id, tokenize='{TOKENIZER}'
);
COMMIT;
"""


class Index:
    """Any number of threads and processes may use one index: they take turns."""

    def __init__(self, paths: Paths) -> None:
        self._names: dict[str, Path] = {}  # each path resolved, and as the user wrote it
        for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
            named = user_path(os.fspath(path))
            if not os.fspath(path) or not (named.is_file() or named.is_dir()):
                cause = "is not a regular file" if os.fspath(path) and named.exists() else ""
                raise InputError(f"{os.fspath(path)!r}: {cause or 'no such file or folder'}")
            self._names.setdefault(os.path.realpath(named), named)
        if not self._names:
            raise InputError("name at least one file or folder")
        key = ascii((VERSION, formats.VERSION, sorted(self._names))).encode()
        self.file = cache_dir() / "documents" / f"{hashlib.sha256(key).hexdigest()[:24]}.sqlite"
        self.skipped: dict[str, str] = {}
        if not self.size():
            raise InputError(
                f"found no text to read in {', '.join(map(str, self._names.values()))}; "
                "expected plain text, Markdown, HTML, PDF or .docx"
            )

    def size(self) -> int:
        """How many passages there are."""
        return self._use(lambda db: int(db.execute("SELECT passages FROM state").fetchone()[0]))

    def search(self, question: str, count: int) -> Search:
        """The best passages of the files as they are now."""
        found = self._use(lambda database: search(database, question, count))
        for hit in (hit for first in found.hits for hit in (first, *first.copies)):
            hit.file = self._as_named(hit.file)
        return found

    def _use(self, action: Callable[[sqlite3.Connection], Result]) -> Result:
        """An index that is damaged, or is deleted meanwhile, is made again."""
        from filelock import FileLock

        failure: Exception
        for _ in range(2):
            try:
                self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the text
                with FileLock(self.file.with_suffix(".lock")).acquire(poll_interval=0.01):
                    try:
                        return self._updated(action)
                    except sqlite3.DatabaseError:
                        _remove(self.file)
                        raise
            except (sqlite3.DatabaseError, OSError) as error:
                failure = error
        raise InputError(
            f"the search index cannot be kept in {self.file.parent} ({failure}); "
            "set QA_ZOO_CACHE to another folder"
        )

    def _updated(self, action: Callable[[sqlite3.Connection], Result]) -> Result:
        if not self.file.exists():
            _remove_unused(self.file.parent)
        with closing(sqlite3.connect(self.file)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(_SCHEMA)
            os.utime(self.file)
            if database.execute("SELECT digest FROM state").fetchone() != (_digest(self._found()),):
                _update(database, self._found())
            self._report(database.execute("SELECT path, problem FROM files WHERE problem != ''"))
            return action(database)

    def _found(self) -> Iterator[Found]:
        return (found for root in sorted(self._names) for found in find(root))

    def _report(self, problems: Iterable[tuple[bytes, str]]) -> None:
        """Name each skipped file once, in one line for each cause."""
        skipped = {self._as_named(os.fsdecode(path)): problem for path, problem in problems}
        news = defaultdict(list)
        for name, problem in skipped.items():
            if self.skipped.get(name) != problem:
                news[problem].append(name)
        for problem, names in news.items():
            say(f"skipped {', '.join(names)}: {problem}")
        self.skipped = skipped

    def _as_named(self, path: str) -> str:
        root = next(root for root in self._names if is_within(path, root))
        return str(self._names[root] / os.path.relpath(path, root))


def _digest(files: Iterable[Found]) -> str:
    digest = hashlib.sha256()
    for found in files:
        digest.update(ascii(found).encode())
    return digest.hexdigest()


def _update(database: sqlite3.Connection, files: Iterable[Found]) -> None:
    """A file's rows change in one transaction, and the digest is written last."""
    database.execute("CREATE TEMP TABLE seen (path BLOB PRIMARY KEY)")
    database.execute("UPDATE state SET digest = ''")

    def stored() -> Iterator[Found]:
        saved = time.monotonic()
        for found in files:
            _store(database, found)
            if time.monotonic() - saved > _SAVE_SECONDS:
                database.commit()
                saved = time.monotonic()
            yield found

    digest = _digest(stored())
    for (path,) in database.execute("SELECT path FROM files WHERE path NOT IN seen").fetchall():
        _forget(database, path)
    database.execute(
        "UPDATE state SET digest = ?, passages = (SELECT count(*) FROM passages)", [digest]
    )
    database.commit()


def _store(database: sqlite3.Connection, found: Found) -> None:
    path = os.fsencode(found.path)  # as bytes, since a name need not be UTF-8
    database.execute("INSERT OR IGNORE INTO seen VALUES (?)", [path])
    known = "SELECT 1 FROM files WHERE path = ? AND stamp = ? AND stamp != ''"
    if database.execute(known, [path, found.stamp]).fetchone():
        return
    passages, problem = ([], found.problem) if found.problem else _read(Path(found.path))
    _forget(database, path)
    add = "INSERT INTO files VALUES (NULL, ?, ?, ?)"
    file = database.execute(add, [path, found.stamp, problem]).lastrowid
    name = " ".join(words(Path(found.path).name))
    database.executemany(
        "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                file,
                name,
                p.title,
                "\n".join(p.headings),
                p.body.text,
                p.unit,
                json.dumps(p.body.places),
            )
            for p in passages
        ),
    )
    database.execute(
        f"INSERT INTO words (rowid, {_SEARCHED}) SELECT id, {_SEARCHED} FROM passages"
        " WHERE file = ?",
        [file],
    )


def _read(path: Path) -> tuple[list[Passage], str]:
    """The file's passages, or why there are none."""
    try:
        with naming(""):
            passages = list(cut(formats.read_document(path)))
    except InputError as error:
        return [], str(error).removeprefix(": ").encode(errors="replace").decode()
    except Exception as error:  # whatever one odd file does to a parser, the others are read
        return [], f"cannot be parsed ({error!a})"
    return passages, "" if passages else "has no text"


def _forget(database: sqlite3.Connection, path: bytes) -> None:
    its = "FROM passages WHERE file = (SELECT id FROM files WHERE path = ?)"
    unlist = f"INSERT INTO words (words, rowid, {_SEARCHED}) SELECT 'delete', id, {_SEARCHED}"
    for statement in (f"{unlist} {its}", f"DELETE {its}", "DELETE FROM files WHERE path = ?"):
        database.execute(statement, [path])


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    file.with_name(f"{file.name}-journal").unlink(missing_ok=True)


def _remove_unused(folder: Path) -> None:
    for file in folder.glob("*.sqlite"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _UNUSED_SECONDS:
                _remove(file)
                file.with_suffix(".lock").unlink()
