import os

import pytest
from helpers import tiny_run

import qa_zoo
from qa_zoo.cli import main
from qa_zoo.system import framework

framework.start()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["QA_ZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def run(capsys):
    """Runs a qa-zoo command that must succeed, and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def vectors_file(tmp_path_factory):
    from helpers import write_vectors

    return write_vectors(tmp_path_factory.mktemp("vectors") / "vectors.txt")


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    from helpers import write_encoder

    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def bidaf_run(tmp_path_factory, vectors_file):
    """Frozen word vectors, and windows shorter than the sample's passages. Don't change it."""
    run_dir = tmp_path_factory.mktemp("runs") / "bidaf"
    return qa_zoo.train(
        tiny_run(
            run_dir,
            word_vectors=vectors_file,
            context_length=40,
            max_steps=60,
            eval_every_steps=20,
        )
    )


@pytest.fixture(scope="session")
def plus_run(tmp_path_factory, encoder_folder):
    """Word pieces and every feature, trained to abstain on questions about other passages."""
    from helpers import write_unanswerable

    folder = tmp_path_factory.mktemp("runs")
    return qa_zoo.train(
        tiny_run(
            folder / "plus",
            "bidaf_plus",
            word_vectors=f"hf:{encoder_folder}",
            character_filters=4,
            train_file=write_unanswerable("train", folder),
            dev_file=write_unanswerable("dev", folder),
            max_steps=150,
        )
    )
