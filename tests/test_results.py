"""The committed result records, and the tables made from them."""

import html
import runpy

import pytest
from helpers import ROOT, SHARED_DEV, assert_follows_flagfile

from qa_zoo import Config, metrics
from qa_zoo.config.flagfiles import read_config
from qa_zoo.config.settings import recipe, settings_in
from qa_zoo.data.reading import read_data, read_predictions
from qa_zoo.report import bootstrap
from qa_zoo.report.results import has_paper_recipe
from qa_zoo.storage.records import predictions_file

SCRIPT = runpy.run_path(str(ROOT / "results" / "tables.py"))
RECORDS = SCRIPT["read_records"]()


@pytest.mark.parametrize("page", SCRIPT["PAGES"], ids=lambda page: page.name)
def test_the_tables_are_those_of_the_records(page):
    text = page.read_text("utf-8")
    assert SCRIPT["with_tables"](text, RECORDS) == text, "run results/tables.py"
    fewer = {name: record for name, record in RECORDS.items() if name != "tuned/baseline"}
    assert SCRIPT["with_tables"](text, fewer) != text


def test_a_longer_run_stands_beside_the_tuned_one_and_says_so():
    records = RECORDS | {"bidaf_longer": RECORDS["bidaf"]}
    tuned, longer, *_ = SCRIPT["papers"](records)
    assert tuned == SCRIPT["papers"](RECORDS)[0]
    assert longer["dev F1"] == pytest.approx(RECORDS["bidaf"].metrics["argmax"]["f1"])
    assert "longer" in longer["note"]


def test_the_picture_is_that_of_the_tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "results")
    picture = runpy.run_path(str(ROOT / "results" / "picture.py"))
    described = picture["description"](*picture["points"](RECORDS))
    assert described in html.unescape(picture["FILE"].read_text("utf-8")), "run results/picture.py"


def test_the_tuned_flagfiles_have_the_papers_architectures_and_one_recipe():
    configs = {path.stem: read_config(path) for path in ROOT.glob("flags/tuned/*.flags")}
    lengths = ["context_length", "question_length"]
    own = [*settings_in("model"), *lengths]
    for model in SCRIPT["VARIANTS"]:
        config = configs[model]
        assert [getattr(config, n) for n in own] == [getattr(Config(model), n) for n in own]
        assert recipe(config, own) == recipe(configs["bidaf"], own)
        assert not (config.teacher or config.init_from or config.distractors or config.rewrite)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[(name, True) for name in ("bidaf", "bidaf_stacked_dropout", "baseline_one_epoch")],
        *[(name, False) for name in ("tuned/bidaf", "coattention_lstm2_sgd_0.5")],
    ],
)
def test_a_recipe_is_the_papers_whatever_its_budget(name, expected):
    assert has_paper_recipe(read_config(ROOT / "flags" / f"{name}.flags")) is expected


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_is_of_its_flagfile(name):
    record = RECORDS[name]
    assert_follows_flagfile(record.config, name, but={"word_vectors"})  # as results.md says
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
