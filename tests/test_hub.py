"""`hf:MODEL_ID` wherever a run is named, against a hub of the test's own."""

import pickle
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest
from helpers import DEV, finish, start

import qa_zoo
from checkpoints import Made
from qa_zoo import Config, InputError, Reader
from qa_zoo.config.presets import PRESETS
from qa_zoo.serving.models import open_models
from qa_zoo.storage import converted
from qa_zoo.storage.runs import Run
from qa_zoo.system.hub import PINNED, HubModel, model_files
from qa_zoo.training.plan import make_plan
from qa_zoo.training.teacher import Teacher

NAME, OLD, NEW = "hf:some/reader", "a" * 40, "b" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Two commits lie in the client's cache. `hub.main` is the branch's, or None when offline."""
    hub, snapshots = SimpleNamespace(main=OLD), tmp_path / "hf/models--some--reader/snapshots"
    for seed, commit in enumerate((OLD, NEW)):
        Made(snapshots / commit, "roberta", seed=seed)

    def metadata(url, timeout):
        if not hub.main:
            raise ConnectionError("no route\nto the hub")
        return SimpleNamespace(commit_hash=hub.main)

    def download(model, revision, **options):
        return (snapshots / revision).resolve(strict=True)

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", metadata)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hf"))  # for the process that converts
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("QA_ZOO_CACHE", str(tmp_path / "cache"))
    return hub


def test_the_presets_encoders_are_pinned_and_any_revision_can_be_named():
    sources = {preset.settings.get("word_vectors", "") for preset in PRESETS.values()}
    assert {source[3:] for source in sources if source.startswith("hf:")} == PINNED.keys()
    for model, commit in PINNED.items():
        assert HubModel.named(f"hf:{model}").commit() == commit
        assert HubModel.named(f"hf:{model}@main").revision == "main"


def test_a_branch_follows_the_hub_and_offline_stays_where_it_was(hub, tmp_path, capsys):
    old = Run.open(NAME, full_precision=True)
    assert (old.config.word_vectors, old.config.commit) == (f"{NAME}@{OLD}", OLD)
    assert Run.open(NAME, full_precision=True) == old
    assert capsys.readouterr().err.count("Converting") == 1
    hub.main = NEW
    new = Run.open(NAME, full_precision=True)
    assert new.config.commit == NEW and new.path != old.path
    assert (new.weights()["start/kernel"] != old.weights()["start/kernel"]).any()
    hub.main = None
    shutil.rmtree(tmp_path / "hf")
    assert Run.open(NAME, full_precision=True) == new
    assert Run.open(f"{NAME}@{OLD}", full_precision=True) == old


def test_a_reader_only_install_runs_what_is_converted_and_says_what_is_not(hub, monkeypatch):
    old = Run.open(NAME, full_precision=True)
    monkeypatch.setattr(converted, "find_spec", lambda name: None)
    hub.main = NEW
    assert Run.open(NAME, full_precision=True) == old
    with pytest.raises(InputError, match="a reader-only install cannot"):
        Reader.load(NAME)


def test_what_cannot_be_had_is_one_line(hub, tmp_path):
    hub.main = None
    with pytest.raises(InputError, match=r"^hf:some/reader: .*no route to the hub.*hf:FOLDER$"):
        model_files(NAME)
    with pytest.raises(InputError, match="neither a folder nor a model id"):
        Reader.load("hf:../../nowhere")
    (made := Made(tmp_path / "made")).write("config.json", hidden_act="relu")
    with pytest.raises(InputError, match=r"^hf:\S+made: its hidden_act is relu; expected gelu$"):
        Reader.load(made.source)
    with pytest.raises(InputError, match=f"name a Hugging Face model as {made.source}"):
        Reader.load(made.folder)


def test_a_folder_is_converted_again_when_it_changes(tmp_path):
    old = Run.open(Made(tmp_path).source, full_precision=True).weights()
    new = Run.open(Made(tmp_path, seed=1).source, full_precision=True).weights()
    assert (old["start/kernel"] != new["start/kernel"]).any()


def test_a_fine_tune_records_its_commit_and_resumes_after_the_branch_has_moved(hub, tmp_path):
    config = Config(init_from=NAME, train_file=DEV, dev_file="none", run_dir=tmp_path / "run")
    config = config.replace(max_steps=2, batch_size=2, precision="float32")
    assert Run.open(qa_zoo.train(config.replace(max_minutes=1e-9))).config.commit == OLD
    hub.main = NEW
    assert make_plan(config).run.config.commit == OLD
    with pytest.raises(InputError, match="content of init_from differs"):
        make_plan(config.replace(init_from=f"{NAME}@{NEW}"))


def test_the_client_reports_nothing_even_if_it_was_imported_first():
    prelude = (
        "import huggingface_hub.constants\n"
        "assert not huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY\n"
        "from qa_zoo.system import hub\n"
        "print(hub._client().constants.HF_HUB_DISABLE_TELEMETRY)"
    )
    out, _ = finish(start("--help", prelude=prelude, HF_HUB_DISABLE_TELEMETRY="0"))
    assert out.startswith("True")


@pytest.mark.slow
def test_every_command_takes_the_name_and_none_starts_a_framework(hub, run, tmp_path):
    reader = Reader.load(NAME)
    hub.main = NEW
    assert pickle.loads(pickle.dumps(reader)).run == reader.run
    hub.main = None
    f1 = qa_zoo.evaluate(NAME, DEV)["f1"]
    [row] = qa_zoo.compare([NAME], data_file=DEV)
    assert (row["run"], row["model"], row["f1"]) == (NAME, "imported", pytest.approx(f1, abs=0.01))
    assert list(open_models([NAME], 1)) == ["reader"] and Teacher(NAME).digest
    (tmp_path / "a.txt").write_text("The bridge was designed by Ines Varga.")
    asked = f"--run_dir={NAME}", "--question=Who designed the bridge?"
    assert "a.txt" in run("ask", *asked, "--min_confidence=0", tmp_path / "a.txt")
    prelude = "sys.modules['tensorflow'] = sys.modules['keras'] = None"
    out, err = finish(start("predict", *asked, "--context=Ines did.", prelude=prelude))
    assert "confidence" in out and "Converting" not in err
