"""From a question to answers with their sources: search, read the best passages, and rank."""

from dataclasses import dataclass
from pathlib import Path

from qa_zoo.answering.policy import check_options
from qa_zoo.answering.reader import Reader
from qa_zoo.answering.spans import Span
from qa_zoo.documents import answers, ranking
from qa_zoo.documents.answers import MIN_CONFIDENCE, DocumentAnswer, FoundPassage, Result
from qa_zoo.documents.candidates import Candidate, candidates
from qa_zoo.documents.index import Index, Paths
from qa_zoo.documents.search import Search
from qa_zoo.system.files import user_path
from qa_zoo.system.limits import check_question

PASSAGES = 8  # that are read for one question, unless more answers are wanted
SEARCH_TOP_K = 5
_SPANS = 5  # of each passage
_MOST_PASSAGES = 100


@dataclass(frozen=True)
class Considered:
    """The passages that were read for a question, the spans of each, and all their candidates."""

    found: Search
    spans: list[list[Span]]
    candidates: list[Candidate]


class Asker:
    """One reader, ready to answer from any index. `calibration` is a file of weights."""

    def __init__(self, reader: Reader, calibration: str | Path | None = None) -> None:
        self.reader = reader
        own = reader.run.path / ranking.WEIGHTS_FILE
        path = own if own.is_file() else ranking.built_in()
        self.weights = ranking.read_weights(path if calibration is None else user_path(calibration))

    def ask(
        self,
        index: Index,
        question: str,
        top_k: int,
        min_confidence: float,
        within: str | None = None,
    ) -> Result:
        check_options(min_confidence=min_confidence)
        read = self.consider(index, question, top_k, within)
        return answers.result(read.found, read.candidates, self.weights, top_k, min_confidence)

    def search(self, index: Index, question: str, top_k: int) -> tuple[list[FoundPassage], Search]:
        read = self.consider(index, question, top_k)
        choices = list(ranking.choose(read.candidates, self.weights))
        return answers.passages(choices, top_k), read.found

    def consider(
        self, index: Index, question: str, top_k: int = 1, within: str | None = None
    ) -> Considered:
        """`within` is the real path of the one file to ask."""
        check_options(top_k=top_k)
        count = min(max(top_k, PASSAGES), _MOST_PASSAGES)
        found = index.search(check_question(question), count, within)
        spans = self.reader.spans(question, [hit.passage.body.text for hit in found.hits], _SPANS)
        return Considered(found, spans, candidates(found, spans, self.reader.policy))


class Documents:
    """Answers questions from files and folders, as they are at the time of each question.

    `run_dir`, `weights` and `threads` are those of `Reader.load`. `calibration` is a file that
    `qa-zoo evaluate --documents --fit` wrote.
    """

    def __init__(
        self,
        paths: Paths,
        run_dir: str | Path | None = None,
        *,
        weights: str | None = None,
        threads: int | None = None,
        calibration: str | Path | None = None,
    ) -> None:
        self._asker = Asker(Reader.load(run_dir, weights=weights, threads=threads), calibration)
        self._index = Index(paths)

    @property
    def skipped(self) -> dict[str, str]:
        """The files and folders that were passed over, each with the cause."""
        return dict(self._index.skipped)

    @property
    def warnings(self) -> dict[str, tuple[str, ...]]:
        """The files that were read only in part, each with what is missing."""
        return dict(self._index.inventory.warnings)

    def ask(
        self, question: str, top_k: int = 1, *, min_confidence: float = MIN_CONFIDENCE
    ) -> list[DocumentAnswer]:
        """Up to `top_k` different answers, best first; none if the documents don't seem to say."""
        return self._asker.ask(self._index, question, top_k, min_confidence).answers

    def search(self, question: str, top_k: int = SEARCH_TOP_K) -> list[FoundPassage]:
        """Up to `top_k` passages, best first, however unsure."""
        return self._asker.search(self._index, question, top_k)[0]
