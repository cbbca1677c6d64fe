"""One contract for every preset, and for parts recombined."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import qa_zoo
from qa_zoo.config.presets import PRESETS
from qa_zoo.config.settings import SETTINGS
from qa_zoo.models import builder
from qa_zoo.training.objective import cross_entropy, span_loss

VARIANTS = {name: {"model": name} for name in PRESETS} | {
    "bidaf_plus": {"model": "bidaf_plus", "word_pieces": True},
    "bidaf_pointer": {"output_layer": "pointer", "self_attention": "residual", "no_answer": True},
    "basic_stacked": {"model": "baseline", "output_layer": "stacked", "character_filters": 3},
    "learned_stock": {"model": "baseline", "word_vectors": "none", "recurrence": "stock"},
}
LENGTHS = {"context": [6, 3, 1], "question": [2, 4, 1]}


@pytest.fixture(params=VARIANTS)
def config(request):
    keras.utils.set_random_seed(0)
    return qa_zoo.Config(**VARIANTS[request.param], hidden_size=5, embedding_size=7).replace(
        vocabulary_size=30
    )


def inputs_for(model):
    random, inputs = np.random.default_rng(0), {}
    for name, spec in model.input.items():
        lengths = LENGTHS[name.split("_")[0]]
        inputs[name] = random.integers(1, 30, (3, max(lengths), *spec.shape[2:]), dtype=np.int32)
        inputs[name][np.arange(max(lengths)) >= np.c_[lengths]] = 0
    return inputs


def gradients(model, config):
    labels = {"start": np.int32([1, 2, 0]), "end": np.int32([4, 2, 0]), "weight": np.ones(3, "f")}
    with tf.GradientTape() as tape:
        loss = span_loss(model(inputs_for(model), training=True), labels, config)
    found = tape.gradient(loss, model.trainable_variables)
    return loss, [tf.convert_to_tensor(gradient).numpy() for gradient in found]


def test_contract(config, tmp_path):
    model = qa_zoo.build_model(config)
    assert type(model).__module__.startswith("keras.")
    random = np.random.default_rng(1)
    for variable in model.trainable_variables:  # leave no weight at a special value such as zero
        variable.assign_add(random.normal(scale=0.2, size=variable.shape))
    inputs = inputs_for(model)
    outputs = model(inputs)

    for row, length in enumerate(LENGTHS["context"]):
        alone = model({k: v[row, None, : LENGTHS[k.split("_")[0]][row]] for k, v in inputs.items()})
        for name in ("start_logits", "end_logits"):
            np.testing.assert_allclose(outputs[name][row, :length], alone[name][0], atol=2e-5)
            assert np.all(outputs[name][row, length:] == -1e9)

    for variable, found in zip(model.trainable_variables, gradients(model, config)[1], strict=True):
        assert np.abs(found).max() > 1e-7, variable.path
    frozen = [variable.path for variable in model.non_trainable_weights]
    assert frozen == ([] if config.word_vectors == "none" else ["embedding/table"])

    model.save(tmp_path / "model.keras")
    for name, logits in keras.saving.load_model(tmp_path / "model.keras")(inputs).items():
        np.testing.assert_array_equal(logits, outputs[name])


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_stays_finite(config, precision):
    model = qa_zoo.build_model(config.replace(precision=precision))
    assert model.get_layer("encoder_0").compute_dtype == precision.removeprefix("mixed_")
    assert keras.config.dtype_policy().name == "float32"
    loss, found = gradients(model, config)
    assert loss.dtype == tf.float32 and 0 < loss < 100
    assert all(np.isfinite(gradient).all() for gradient in found)


def rnns(**settings):
    model = qa_zoo.build_model(qa_zoo.Config(vocabulary_size=9, hidden_size=2, **settings))
    return {layer.name: layer.cell for layer in model.layers if hasattr(layer, "stock")}


def test_cell_is_for_every_rnn_and_layers_for_the_encoder():
    names = ["encoder_0", "encoder_1", "encoder_2", "modelling_0", "modelling_1", "end_rnn"]
    assert rnns(model="bidaf_gru", layers=3) == dict.fromkeys(names, "gru")
    names = ["encoder_0", "encoder_1", "fusion", "matching"]
    assert rnns(model="coattention_selfattn_lstm2") == dict.fromkeys(names, "lstm")


@pytest.mark.parametrize("fuse_context", [True, False])
@pytest.mark.parametrize(
    ("settings", "layer", "rnn"),
    [
        ({"attention": "coattention"}, "attention", "fusion"),
        ({"self_attention": "matching"}, "self_attention", "matching"),
    ],
)
def test_only_a_fused_context_gets_past_uniform_attention(settings, layer, rnn, fuse_context):
    config = qa_zoo.Config("baseline", vocabulary_size=30, fuse_context=fuse_context, **settings)
    model = qa_zoo.build_model(config.replace(hidden_size=4))
    attention = model.get_layer(layer)
    attention.set_weights([np.zeros(weight.shape) for weight in attention.weights])
    rnn_input = keras.Model(model.input, model.get_layer(f"{rnn}_dropout").input)
    spread = np.ptp(rnn_input(inputs_for(model))[0], axis=0).max()
    assert (spread > 1e-6) == fuse_context


def test_every_choice_has_a_stage():
    for name, stages in [
        ("attention", builder.ATTENTIONS),
        ("self_attention", builder.SELF_ATTENTIONS),
        ("output_layer", builder.OUTPUT_LAYERS),
    ]:
        assert set(SETTINGS[name].metadata["choices"]) == set(stages)


def test_cross_entropy_takes_hard_soft_and_absent_labels():
    logits = np.log(np.float32([[1, 2, 5]] * 3))
    targets = np.float32([[0, 1, 0], [0.5, 0, 0.5], [0, 0, 0]])
    expected = -np.array([np.log(2 / 9), (np.log(1 / 9) + np.log(5 / 9)) / 2, np.log(1 / 9)])
    np.testing.assert_allclose(cross_entropy(logits, targets, 0.0), expected, rtol=1e-5)
    assert float(cross_entropy(logits, targets, -1e9)[0]) == pytest.approx(-np.log(2 / 8))
