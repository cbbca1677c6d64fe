"""A transformer that skims: the layer, its loss, and that every engine gives the same answer."""

import keras
import numpy as np
import pytest
from helpers import TRAIN, tiny_run

import qa_zoo
from checkpoints import Made
from qa_zoo import Config, InputError, Reader, layers
from qa_zoo.data.reading import read_data
from qa_zoo.storage.tensors import read_arrays, write_arrays
from qa_zoo.training.skim_loss import SkimLoss

QUESTION_PLACES = np.int32([[[1, 1], [2, 2]]])  # so pieces 0 to 3 are [CLS] question [SEP]
PAIRS = [(e.question, e.context) for e in read_data(TRAIN).examples[::10]]


def skim_layer(threshold, bias=0.0):
    layer, rng = layers.Skim(reach=1, threshold=threshold), np.random.default_rng(0)
    layer.build((None, None, 8))
    layer.odds.set_weights([rng.normal(size=(64, 1)) * 3 / 16, np.float32([bias / 16])])
    return layer, rng.normal(size=(1, 16, 8)).astype(np.float32)


@pytest.mark.parametrize("bias", [0, -30])
def test_the_layer_follows_its_equations(bias):
    layer, x = skim_layer(0.5, bias)
    numbers = np.int32([[*range(1, 8), 0, *range(9, 15), 0, 0]])  # one dropped, and two padding
    _, kept, logits = map(np.asarray, layer(x, numbers, QUESTION_PLACES))
    w1, b1, w2, b2, w3, b3 = layer.get_weights()
    features, context = np.maximum(x[0] @ w1 + b1, 0), np.flatnonzero(numbers[0] > 4)
    means = np.array([features[context[abs(context - at) <= 1]].mean(0) for at in context])
    wanted = 16 * (np.maximum(means @ w2 + b2, 0) @ w3 + b3)[:, 0]
    np.testing.assert_allclose(logits[0, context], wanted, atol=1e-4)
    stays = context[(wanted >= 0) | (wanted >= wanted.max() - 1)]
    assert 0 < len(stays) < len(context)
    assert np.flatnonzero(kept[0]).tolist() == [0, 1, 2, 3, *stays]


def test_an_untrained_layer_keeps_every_piece():
    numbers, x = np.int32([[1, 2, 3, 4, 5, 6, 7, 0]]), np.ones((1, 8, 4), np.float32)
    np.testing.assert_array_equal(layers.Skim(2, 0.9)(x, numbers, QUESTION_PLACES)[1], numbers)


def test_kept_pieces_go_back_to_their_positions():
    x, places = np.float32([[[10], [20], [50]]]), np.int32([[[1, 1], [2, 4], [4, 4]]])
    states, dropped = layers.Unskim()(x, np.int32([[1, 2, 5]]), np.int32([[1, 2, 3, 4, 5]]), places)
    assert np.ravel(states).tolist() == [10, 20, 10, 10, 50]
    assert np.ravel(dropped).tolist() == [False, True, False]


def test_the_loss_asks_for_the_pieces_within_reach_of_the_answer():
    loss = SkimLoss(None)
    loss._layers = [layers.Skim(1, 0.02, name="skim")]
    places = np.int32([[[at, at] for at in range(2, 10)]] * 2)
    batch = {"piece_ids": np.ones((2, 10)), "context_places": places}
    batch |= {"start": np.int32([3, -1]), "end": np.int32([4, -1])}  # pieces 5 and 6, and none
    logits = np.float32([[-1e9] * 2 + [-9, -9, 9, 9, 9, 9, -9, -9]] * 2)
    outputs = dict.fromkeys(["start_logits", "end_logits"], np.zeros((2, 8))) | {"skim": logits}
    np.testing.assert_allclose(loss(outputs, batch), [0, 2 * 9 * 4 / 8], atol=0.01)


def test_only_a_transformer_can_skim():
    with pytest.raises(InputError, match="only a transformer"):
        qa_zoo.build_model(Config("bidaf", head="skim", word_vectors="none"))


@pytest.mark.slow
def test_the_layers_train_and_every_engine_drops_the_same_pieces(tmp_path):
    settings = {"word_vectors": Made(tmp_path / "base", layers=3).source, "dev_file": "none"}
    settings |= {"context_length": 30, "question_length": 20, "learning_rate": 0.01}
    settings |= {"head": "skim", "skim_every": 1, "skim_reach": 2, "skim_threshold": 0.5}
    run = qa_zoo.train(tiny_run(tmp_path / "run", "minilm", **settings, max_steps=5))
    weights, metadata = read_arrays(run / "weights-final.safetensors")
    for name in ("skim_1/odds/kernel", "skim_2/odds/kernel"):
        assert weights[name].any()
        weights[name] = np.random.default_rng(0).normal(0, 20 / 16, (64, 1)).astype(np.float32)
    for name in weights:  # with its random norms, the made model gives all pieces one state
        if name.endswith("gamma"):
            weights[name] = np.ones_like(weights[name])
        elif name.startswith("encoder"):
            weights[name] = weights[name] / 5
    write_arrays(run / "weights-final.safetensors", weights, metadata)
    onnx = qa_zoo.export(run, tmp_path / "onnx", format="onnx")
    in_keras, in_onnx = (
        np.concatenate([read.start for read in Reader.load(one).model.logits(PAIRS)])
        for one in (run, onnx)
    )
    assert 0.05 < np.mean(in_keras == -20) < 0.98
    np.testing.assert_allclose(in_onnx, in_keras, atol=1e-3)

    # Rows of a batch keep different numbers of pieces.
    inference = Reader.load(onnx).model
    corpus = inference.preprocessor.corpus(text for pair in PAIRS for text in pair)
    batch = corpus.inputs(*([corpus[pair[side]].forms[:20] for pair in PAIRS] for side in (0, 1)))
    qa_zoo.load_model(run).save(tmp_path / "model.keras")
    wanted = keras.saving.load_model(tmp_path / "model.keras")(batch)
    for name, found in inference.engine(batch).items():
        np.testing.assert_allclose(found, wanted[name], atol=1e-3)

    qa_zoo.export(run, tmp_path / "saved")
    tune = Config(init_from=onnx, train_file=TRAIN, dev_file="none", max_steps=1)
    tuned = Reader.load(qa_zoo.train(tune.replace(run_dir=tmp_path / "tuned")))
    assert tuned.run.config.losses == ("spans", "skim")
