"""`qa-zoo extract`: a row for each file."""

import csv
from pathlib import Path

import pytest

from qa_zoo.cli import main

WHO = "Who designed the bridge?"
EXTRACT = ("extract", "--run_dir=pretrained:bidaf_plus", f"--question={WHO}", "--question==1+1")


@pytest.fixture(autouse=True)
def _documents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("=a.md", "copy.md"):
        Path(name).write_text("Hello.\n\nThe bridge was designed by Inés Varga in 1932.")
    Path("mill.md").write_text("The mill stands by the river.")
    Path("empty.pdf").touch()
    Path("photo.png").touch()


def test_each_file_has_a_row_of_inert_cells_and_the_table_is_no_document(run):
    for _ in range(2):
        run(*EXTRACT, "--output_file=out.csv", ".")
        with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
            header, first, copy, empty, mill = csv.reader(file)
    assert header[2:5] == [WHO, f"{WHO} (confidence)", f"{WHO} (place)"] and header[6] == "'=1+1"
    assert (first[0], first[2], first[4]) == ("'=a.md", "Inés Varga", "line 3")
    assert float(first[3]) >= 0.5 and copy[2] == first[2] and "in 1932" in first[5]
    assert (empty, mill) == (["empty.pdf", "is empty", *[""] * 8], ["mill.md", *[""] * 9])


@pytest.mark.parametrize("path", [".", "mill.md"])
def test_no_document_is_written_over(path, capsys):
    assert main([*EXTRACT, "--output_file=mill.md", path]) == 2
    assert "would overwrite" in capsys.readouterr().err and "river" in Path("mill.md").read_text()
