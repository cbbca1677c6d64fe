"""The committed result records, and the tables made from them."""

import runpy

import pytest
from helpers import ROOT, SHARED_DEV, assert_follows_flagfile

from qa_zoo import metrics
from qa_zoo.data.reading import read_data, read_predictions
from qa_zoo.report import bootstrap
from qa_zoo.storage.records import predictions_file

SCRIPT = runpy.run_path(str(ROOT / "results" / "tables.py"))
RECORDS = SCRIPT["read_records"]()


@pytest.mark.parametrize("page", SCRIPT["PAGES"], ids=lambda page: page.name)
def test_the_tables_are_those_of_the_records(page):
    text = page.read_text("utf-8")
    assert SCRIPT["with_tables"](text, RECORDS) == text, "run results/tables.py"
    assert SCRIPT["with_tables"](text, dict(list(RECORDS.items())[1:])) != text


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_is_of_its_flagfile(name):
    record = RECORDS[name]
    assert_follows_flagfile(record.config, name, but={"word_vectors"})  # which the tables state
    assert record.progress.finished
    for decoder, scores in record.metrics.items():
        assert bootstrap.means(record.articles[decoder])[1] == pytest.approx(scores["f1"])


@pytest.mark.slow
@pytest.mark.skipif(not SHARED_DEV.exists(), reason="needs SQuAD's dev set in ../shared/data")
def test_the_predictions_score_what_the_records_say():
    dev = read_data(SHARED_DEV).examples
    for record in RECORDS.values():
        for decoder in {record.paper_decoder, "joint"}:
            scores = metrics.score(dev, read_predictions(predictions_file(record.path, decoder)))
            assert scores == pytest.approx({key: record.metrics[decoder][key] for key in scores})
