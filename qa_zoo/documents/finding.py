"""Which files some paths name, and a stamp of each that changes when it does."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from qa_zoo.documents.formats import format_of

_HIDDEN = (".", "~$")  # the second marks the lock that Word keeps beside an open file


class Found(NamedTuple):
    """`problem` says why it cannot be read, where that is plain without opening it."""

    path: str
    stamp: str = ""
    problem: str = ""


def find(root: str) -> Iterator[Found]:
    """The documents at or under a resolved path, in a fixed order.

    No link is followed: what a link within the folder leads to is found under its own name.
    """
    if not os.path.isdir(root):  # noqa: PTH112
        if os.path.isfile(root):  # noqa: PTH113
            yield _stamped(root)
        return
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Found(folder, problem=f"cannot be read ({error.strerror})")
            continue
        for entry in (entry for entry in entries if not entry.name.startswith(_HIDDEN)):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            elif not format_of(entry.name):
                continue
            elif entry.is_file(follow_symlinks=False):
                yield _stamped(entry.path)
            elif entry.is_symlink() and not is_within(os.path.realpath(entry.path), root):
                yield Found(entry.path, problem="is a link that leads out of the folder")


def is_within(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip(os.sep) + os.sep)


def _stamped(path: str) -> Found:
    """The change time moves even when a copy keeps the size and the modification time."""
    try:
        status = os.lstat(path)
    except OSError as error:
        return Found(path, problem=f"cannot be read ({error.strerror})")
    return Found(path, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
