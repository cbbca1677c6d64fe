"""SQuAD and GloVe by name: downloaded once, checked and kept in the cache folder."""

import logging
import os
from pathlib import Path
from typing import Literal, NamedTuple

import pooch
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from qa_zoo.errors import InputError
from qa_zoo.system.files import user_path


class Download(NamedTuple):
    """A published file."""

    url: str
    sha256: str


_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
_GLOVE = "https://nlp.stanford.edu/data"

DATASETS = {
    "squad": {
        "train": Download(
            f"{_SQUAD}/train-v1.1.json",
            "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
        ),
        "dev": Download(
            f"{_SQUAD}/dev-v1.1.json",
            "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
        ),
    },
    "squad2": {
        "train": Download(
            f"{_SQUAD}/train-v2.0.json",
            "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
        ),
        "dev": Download(
            f"{_SQUAD}/dev-v2.0.json",
            "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
        ),
    },
}

_GLOVE_6B = Download(
    f"{_GLOVE}/glove.6B.zip", "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb"
)
# Each is a zip archive that holds the name plus ".txt".
VECTORS = {
    **{f"glove.6B.{size}d": _GLOVE_6B for size in (50, 100, 200, 300)},
    "glove.840B.300d": Download(
        f"{_GLOVE}/glove.840B.300d.zip",
        "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
    ),
}

_TIMEOUT_SECONDS = (5, 60)  # to connect, and between bytes
_CHUNK_BYTES = 2**16
_USE_LOCAL_FILES = (
    "name local files with --train_file, --dev_file and --word_vectors (--data_file to evaluate)"
)


def cache_dir() -> Path:
    """Where downloads and parsed vectors are kept: QA_ZOO_CACHE, or the user's cache folder."""
    return user_path(os.environ.get("QA_ZOO_CACHE") or pooch.os_cache("qa_zoo"))


def resolve_data(name_or_path: str, split: Literal["train", "dev"]) -> Path:
    """The file for `squad` or `squad2`, downloaded if need be. Any other path is left as it is."""
    if name_or_path in DATASETS:
        return fetch(DATASETS[name_or_path][split])
    return Path(name_or_path)


def fetch(download: Download) -> Path:
    """The file in the cache, downloaded first if it is absent or fails its checksum."""
    import requests  # slow to import, and most runs download nothing

    name = download.url.rpartition("/")[2]
    bar = _ProgressBar(name)
    downloader = pooch.HTTPDownloader(bar, chunk_size=_CHUNK_BYTES, timeout=_TIMEOUT_SECONDS)
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        return Path(
            pooch.retrieve(download.url, download.sha256, name, cache_dir(), downloader=downloader)
        )
    except requests.HTTPError as error:
        cause = f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
    except requests.RequestException:
        cause = "no connection, or it broke off"
    except ValueError:
        cause = "what arrived has the wrong checksum"
    except OSError as error:
        cause = f"{cache_dir()} cannot be written ({error.strerror or error}); set QA_ZOO_CACHE"
    finally:
        bar.close()
        logger.setLevel(level)
    raise InputError(f"cannot download {download.url}: {cause}; {_USE_LOCAL_FILES}")


class _ProgressBar:
    """A rich bar behind the tqdm methods that pooch calls. It appears with the first bytes."""

    def __init__(self, name: str) -> None:
        self.total = 0
        self._progress = Progress(
            "{task.description}",
            BarColumn(),
            DownloadColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
        )
        self._task = self._progress.add_task(f"Downloading {name}", total=None)

    def update(self, size: int) -> None:
        self._progress.start()
        self._progress.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        if self.total:  # pooch goes on to add the total, which a chunked response lacks
            self._progress.update(self._task, completed=0)

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
