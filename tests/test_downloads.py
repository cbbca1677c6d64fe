"""Downloads, against a server on loopback: no test may reach the real hosts."""

import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from qa_zoo.data import downloads
from qa_zoo.data.downloads import Download, cache_dir, resolve_data
from qa_zoo.data.vectors.sources import read_vectors
from qa_zoo.errors import InputError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.bytes_lost))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.bytes_lost = {}, [], 0

    def publish(self, path, content):
        self.files[path] = content
        url = f"http://127.0.0.1:{self.server_port}{path}"
        return Download(url, hashlib.sha256(content).hexdigest())


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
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


def test_a_damaged_copy_is_replaced():
    resolve_data("squad", "train").write_bytes(b"damaged")
    assert resolve_data("squad", "train").read_bytes() == b"train"


@pytest.mark.parametrize(
    ("content", "lost", "cause"),
    [(b"a login page", 0, "wrong checksum"), (None, 0, "answered 404"), (b"d", 2, "broke off")],
)
def test_a_failed_download_leaves_nothing(server, content, lost, cause):
    server.files["/dev.json"], server.bytes_lost = content, lost
    with pytest.raises(InputError, match=cause):
        resolve_data("squad", "dev")
    assert list(cache_dir().iterdir()) == []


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
