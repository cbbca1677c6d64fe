"""Downloads, against a server on loopback: no test may reach the real hosts."""

import hashlib
import io
import socket
import stat
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import requests

from qa_zoo.data import downloads, transfer
from qa_zoo.data.downloads import Download, resolve_data
from qa_zoo.data.vectors.sources import read_vectors
from qa_zoo.errors import InputError
from qa_zoo.system.files import cache_dir


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None or self.server.statuses:
            self.send_error(self.server.statuses.pop() if content else 404)
            return
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.resumes else 0
        if start >= len(content):
            self.send_error(416)
            return
        self.server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start : self.server.breaks_at(start)])

    def log_message(self, *arguments):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.statuses, self.starts = {}, [], [], []
        self.resumes, self.breaks_at = True, lambda start: None

    def publish(self, path, content):
        self.files[path] = content
        url = f"http://127.0.0.1:{self.server_port}{path}"
        return Download(url, hashlib.sha256(content).hexdigest())


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer, "_WAITS_SECONDS", (0, 0))
    monkeypatch.setattr(transfer, "_CHUNK_BYTES", 1)
    with Server() as server:
        squad = {
            split: server.publish(f"/{split}.json", split.encode()) for split in ("train", "dev")
        }
        monkeypatch.setattr(downloads, "DATASETS", {"squad": squad})
        monkeypatch.setattr(downloads, "VECTORS", {})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_name_is_downloaded_once_with_progress_on_stderr(server, capsys):
    path = resolve_data("squad", "dev")
    assert (path.parent, path.read_bytes()) == (cache_dir(), b"dev")
    out, err = capsys.readouterr()
    assert out == ""
    assert "Downloading dev.json" in err

    assert resolve_data("squad", "dev") == path
    assert server.requests == ["/dev.json"]
    assert capsys.readouterr() == ("", "")


def test_other_paths_are_left_alone(server):
    assert resolve_data("./squad", "train") == Path("squad")
    assert server.requests == []


def test_files_that_may_be_the_users_are_not_replaced(server):
    cache_dir().mkdir()
    for path in (theirs := [cache_dir() / "train.json", cache_dir() / "train.json.part"]):
        path.write_bytes(b"mine")
    resolve_data("squad", "train").write_bytes(b"damaged")
    assert [resolve_data("squad", "train").read_bytes() for _ in range(2)] == [b"train"] * 2
    assert [path.read_bytes() for path in theirs] == [b"mine"] * 2 and len(server.requests) == 2


@pytest.mark.parametrize(
    ("content", "cause"), [(b"a login page", "wrong checksum"), (None, "answered 404")]
)
def test_a_wrong_download_is_neither_kept_nor_repeated(server, content, cause):
    server.files["/dev.json"] = content
    with pytest.raises(InputError, match=cause):
        resolve_data("squad", "dev")
    assert not list(cache_dir().glob("[!.]*"))
    assert len(server.requests) == 1


def test_a_download_goes_on_where_it_broke_off(server):
    server.statuses, server.breaks_at = [503], lambda start: start + 1
    path = resolve_data("squad", "train")
    assert (path.read_bytes(), server.starts) == (b"train", [0, 1, 2, 3, 4])
    (usual := cache_dir() / "usual").touch()
    assert stat.S_IMODE(path.stat().st_mode) == stat.S_IMODE(usual.stat().st_mode)


@pytest.mark.parametrize("resumes", [True, False])
def test_the_next_command_goes_on_too(server, resumes):
    server.resumes, server.breaks_at = resumes, lambda start: 2
    with pytest.raises(InputError, match=r"broke off.*to resume"):
        resolve_data("squad", "train")
    server.breaks_at = lambda start: None
    assert resolve_data("squad", "train").read_bytes() == b"train"
    assert server.starts[-1] == (2 if resumes else 0)


@pytest.mark.parametrize("kept", [b"xx", b"train", b"far too long"])
def test_whatever_was_kept_the_file_comes_out_right(kept):
    cache_dir().mkdir()
    (cache_dir() / f"{downloads.DATASETS['squad']['train'].sha256}.part").write_bytes(kept)
    assert resolve_data("squad", "train").read_bytes() == b"train"


def test_a_bad_certificate_is_called_that(monkeypatch):
    def refuse(*arguments, **options):
        raise requests.exceptions.SSLError("[SSL: CERTIFICATE_VERIFY_FAILED] self-signed")

    monkeypatch.setattr(requests, "get", refuse)
    with pytest.raises(InputError, match=r"certificate is not trusted.*REQUESTS_CA_BUNDLE"):
        resolve_data("squad", "dev")


def test_offline_there_is_one_line_that_names_the_flags(capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        download = Download(f"http://127.0.0.1:{closed.getsockname()[1]}/a.json", "0" * 64)
        with pytest.raises(InputError, match=r"train_file.*dev_file.*word_vectors.*data_file"):
            downloads.fetch(download)
    assert capsys.readouterr() == ("", "")


def test_a_cache_folder_that_cannot_be_made():
    cache_dir().write_text("a file in the folder's place")
    with pytest.raises(InputError, match="set QA_ZOO_CACHE"):
        resolve_data("squad", "dev")


def test_named_vectors_share_one_archive(server):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("tiny.1d.txt", "oak 1")
        archive.writestr("tiny.2d.txt", "oak 1 2")
    download = server.publish("/tiny.zip", content.getvalue())
    downloads.VECTORS.update({"tiny.1d": download, "tiny.2d": download})
    assert read_vectors("tiny.1d")[1].tolist() == [[1]]
    assert read_vectors("tiny.2d")[1].tolist() == [[1, 2]]
    assert server.requests == ["/tiny.zip"]
