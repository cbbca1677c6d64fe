"""Outputs harm no input, keep what was set on them, and are whole or absent."""

import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from qa_zoo.errors import InputError
from qa_zoo.storage.tensors import read_arrays
from qa_zoo.system.console import one_line, print_json
from qa_zoo.system.files import read_text
from qa_zoo.system.writing import check_output, new_folder, write_json, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")


@pytest.fixture
def run_dir(tmp_path):
    (tmp_path / "run").mkdir()
    for name in ("run.json", "weights-final.safetensors", "mine.json"):
        (tmp_path / "run" / name).write_text("{}")
    return tmp_path / "run"


@pytest.mark.parametrize("name", ["run.json", "model.onnx", "../run/weights-best.safetensors"])
def test_a_runs_own_names_are_refused_whether_or_not_they_exist(run_dir, name):
    with pytest.raises(InputError, match=r"--html=.* would overwrite an input, a file of"):
        check_output(run_dir / name, None, run_dir, flag="html")


def test_a_run_may_hold_the_users_files_and_a_folder_of_documents_new_ones(run_dir, tmp_path):
    (tmp_path / "notes.txt").write_text("read by ask")
    check_output(run_dir / "mine.json", run_dir)
    check_output(tmp_path / "new.html", tmp_path)
    for source in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="would overwrite an input"):
            check_output(tmp_path / "notes.txt", source)


@posix
def test_links_hide_no_input(run_dir, tmp_path):
    (tmp_path / "shared").write_text("vectors")
    (tmp_path / "into").symlink_to(run_dir / "run.json")
    (run_dir / "vectors.safetensors").symlink_to(tmp_path / "shared")
    (run_dir / "out").symlink_to(tmp_path)
    for output in (tmp_path / "into", tmp_path / "shared", run_dir / "out" / "new.json"):
        with pytest.raises(InputError, match="would overwrite an input"):
            check_output(output, run_dir)


@posix
def test_a_link_is_followed_except_out_of_a_run(run_dir, tmp_path):
    target = tmp_path / "target"
    for link, text in ((tmp_path / "link", "mine"), (run_dir / "progress.json", "the run's")):
        link.symlink_to(target)
        write_text(link, text)
        assert (link.read_text(), target.read_text()) == (text, "mine")


@posix
def test_a_runs_pipes_are_never_opened(run_dir):
    os.mkfifo(pipe := run_dir / "progress.json")
    for read in (read_arrays, lambda path: read_text(path, regular=True)):
        with pytest.raises(InputError, match="is a pipe or a device"):
            read(pipe)
    write_text(pipe, "{}")
    assert read_text(pipe, regular=True) == "{}"


@posix
def test_an_open_file_is_added_to(tmp_path, capfd):
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        write_json(f"/dev/fd/{log.fileno()}", [1])
    assert (tmp_path / "log").read_text() == "earlier\n[1]\n"
    print("before")
    write_json("/dev/stdout", [2])
    print("after")
    assert capfd.readouterr().out == "before\n[2]\nafter\n"


@posix
def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "private.json").touch(0o600)
    write_json(path, [1])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_mounted_file_is_written_in_place(tmp_path, monkeypatch):
    def busy(self, target):
        raise OSError(errno.EBUSY, "busy")

    monkeypatch.setattr(Path, "replace", busy)
    write_text(tmp_path / "mounted", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_an_existing_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "lost+found").mkdir()
    monkeypatch.chdir(tmp_path)
    before = tmp_path.stat()
    with new_folder(Path()) as folder:
        assert folder.parent == tmp_path  # so on the same disk, if this is a mount point
        write_json(folder / "variables" / "a.json", 1)
    assert os.path.samestat(before, tmp_path.stat())
    assert sorted(path.name for path in Path().iterdir()) == ["lost+found", "variables"]
    with pytest.raises(InputError, match="not empty"), new_folder(Path()):
        pass


@pytest.mark.parametrize("name", [".", "new"])
def test_an_ended_export_leaves_nothing(tmp_path, name):
    with pytest.raises(SystemExit), new_folder(tmp_path / name) as folder:
        write_json(folder / "run.json", {})
        raise SystemExit
    assert not list(tmp_path.iterdir())


@posix
def test_the_next_write_clears_what_a_killed_one_left_and_nothing_else(tmp_path):
    killed = """
import os, pathlib, sys
from qa_zoo.system.writing import new_folder
with new_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "weights").write_text("half")
    os.kill(os.getpid(), 9)
"""
    (mine := tmp_path / ".mine.partial").write_text("a user's")
    os.utime(mine, (0, 0))
    with new_folder(tmp_path / "alive") as alive:
        write_text(alive / "run.json", "{}")
        assert subprocess.run([sys.executable, "-c", killed, tmp_path / "a"]).returncode == -9
        assert len(list(tmp_path.iterdir())) == 3
        write_text(tmp_path / "b", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == [mine.name, "alive", "b"]
    assert (tmp_path / "alive" / "run.json").exists()


def test_printed_json_cannot_command_a_terminal(capsys):
    value = {"é\x1b": "\x7f\x9b2J\u2028\u202e\u2067\udcff北"}
    print_json(value)
    printed = capsys.readouterr().out
    assert json.loads(printed) == value
    assert {character for character in printed if not " " <= character <= "~"} == set("\né北")
    assert one_line("pay \u202e001\u2066 שקל") == "pay \\u202e001\\u2066 שקל"


@pytest.mark.parametrize(
    ("content", "kind"),
    [(b"%PDF-1.4\nall ASCII", "a PDF"), (b"PK\x03\x04\xff word/document.xml", "a Word")],
)
def test_documents_are_named_for_what_they_are(tmp_path, content, kind):
    (tmp_path / "manual").write_bytes(content)
    with pytest.raises(InputError, match=f"is {kind} file.*qa-zoo ask"):
        read_text(tmp_path / "manual")
