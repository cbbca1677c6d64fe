"""Each layer against its paper's equations, written out in NumPy for one unpadded example."""

import math

import keras
import numpy as np
import pytest
from keras import ops

from qa_zoo import Config, layers
from qa_zoo.models import bidaf, coattention
from qa_zoo.models.stages import Reading

WIDTH = 6
CONTEXT_LENGTHS, QUESTION_LENGTHS = [7, 4, 1], [2, 5, 3]
RANDOM = np.random.default_rng(0)
C, Q = (RANDOM.normal(size=(3, n, WIDTH)).astype(np.float32) for n in (7, 5))
C_MASK, Q_MASK = (np.arange(max(n)) < np.c_[n] for n in (CONTEXT_LENGTHS, QUESTION_LENGTHS))


def softmax(x):
    return np.exp(x - np.max(x)) / np.exp(x - np.max(x)).sum()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def mean(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def run(layer, *arguments):
    """The layer's output under random weights, and those weights by the end of their paths."""
    layer(*arguments)
    random = np.random.default_rng(1)
    layer.set_weights([random.normal(scale=0.5, size=w.shape) for w in layer.weights])
    weights = {w.path.removeprefix(f"{layer.name}/"): w.numpy() for w in layer.weights}
    return keras.tree.map_structure(ops.convert_to_numpy, layer(*arguments)), weights


def check(outputs, equations):
    for row, (n, m) in enumerate(zip(CONTEXT_LENGTHS, QUESTION_LENGTHS, strict=True)):
        np.testing.assert_allclose(outputs[row, :n], equations(C[row, :n], Q[row, :m]), atol=2e-5)


def test_basic_attention():
    outputs, _ = run(layers.BasicAttention(), C, Q, Q_MASK)
    check(outputs, lambda c, q: [np.r_[ci, mean(softmax(q @ ci), q)] for ci in c])


def test_bidirectional_attention():
    outputs, weights = run(layers.BidirectionalAttention(), C, Q, C_MASK, Q_MASK)
    w = weights["similarity"].ravel()

    def equations(c, u):
        s = np.array([[w @ np.r_[ci, uj, ci * uj] for uj in u] for ci in c])
        alpha = [mean(softmax(row), u) for row in s]
        c_prime = mean(softmax(s.max(axis=1)), c)
        return [np.r_[ci, a, ci * a, ci * c_prime] for ci, a in zip(c, alpha, strict=True)]

    check(outputs, equations)


def test_coattention():
    outputs, w = run(layers.Coattention(), C, Q, C_MASK, Q_MASK)

    def equations(c, q):
        q = np.r_[
            np.tanh(q @ w["projection/kernel"] + w["projection/bias"]), w["question_sentinel"]
        ]
        c = np.r_[c, w["context_sentinel"]]
        affinity = np.array([[ci @ qj for qj in q] for ci in c])
        b = [mean(softmax(column), c) for column in affinity.T]
        return [np.r_[mean(softmax(row), b), mean(softmax(row), q)] for row in affinity[:-1]]

    check(outputs, equations)


def test_matching_self_attention():
    outputs, w = run(layers.MatchingSelfAttention(4), C, C_MASK)

    def equations(v, _):
        e = [[relu(vj @ w["key/kernel"]) @ relu(vi @ w["query/kernel"]) for vj in v] for vi in v]
        return [mean(softmax(np.array(row)), v) for row in e]

    check(outputs, equations)


def test_other_token_attention():
    outputs, w = run(layers.OtherTokenAttention(), C, C_MASK)

    def equations(m, _):
        for i, mi in enumerate(m):
            others = np.delete(m, i, axis=0)
            z = mean(softmax(others @ (mi * w["scale"])), others) if len(others) else 0 * mi
            yield np.r_[mi, z, mi * z]

    check(outputs, lambda c, q: list(equations(c, q)))


def test_aligned_embedding():
    (outputs, _), w = run(layers.AlignedEmbedding(4), C, Q, C_MASK, Q_MASK)

    def project(x):
        return relu(x @ w["projection/kernel"] + w["projection/bias"])

    def equations(c, q):
        for ci in c:
            cosine = max(ci @ qj / np.linalg.norm(ci) / np.linalg.norm(qj) for qj in q)
            yield np.r_[mean(softmax(project(q) @ project(ci)), project(q)), cosine]

    check(outputs, lambda c, q: list(equations(c, q)))


def gru_step(x, h, kernel, recurrent_kernel, bias):
    xz, xr, xn = np.split(x @ kernel + bias[0], 3)
    hz, hr, hn = np.split(h @ recurrent_kernel + bias[1], 3)
    z = sigmoid(xz + hz)
    return z * h + (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn)


def test_pointer_network():
    (start, end), w = run(layers.PointerNetwork(4), C, Q, C_MASK, Q_MASK)

    def equations(v, q):
        def point(h):
            hidden = [np.tanh(vj @ w["w_context/kernel"] + h @ w["w_state/kernel"]) for vj in v]
            return np.array([x @ w["v_context/kernel"][:, 0] for x in hidden])

        s = [np.tanh(qj @ w["w_question/kernel"]) @ w["v_question/kernel"][:, 0] for qj in q]
        h0 = mean(softmax(np.array(s)), q)
        c1 = mean(softmax(point(h0)), v)
        h1 = gru_step(c1, h0, w["gru/kernel"], w["gru/recurrent_kernel"], w["gru/bias"])
        return np.c_[point(h0), point(h1)]

    check(np.stack([start, end], axis=-1), equations)
    assert (start[~C_MASK] == -1e9).all() and (end[~C_MASK] == -1e9).all()


def run_output_stage(stage):
    """An output stage on M = C and G = C squared."""
    m, mask = keras.Input((None, WIDTH)), keras.Input((None,), dtype="bool")
    reading = Reading(m, None, mask, None, skip=(ops.square(m),))
    model = keras.Model([m, mask], stage(Config("bidaf", hidden_size=4), reading))
    outputs, weights = run(model, [C, C_MASK])
    return np.stack(outputs, axis=-1), weights


def test_dense_output():
    outputs, w = run_output_stage(coattention.dense_output)

    def equations(m, _):
        b = relu(np.c_[m * m, m] @ w["output_hidden/kernel"] + w["output_hidden/bias"])
        return np.c_[b @ w["start/kernel"], b @ w["end/kernel"]]

    check(outputs, equations)


def test_lstm_output():
    outputs, w = run_output_stage(bidaf.lstm_output)

    def lstm(xs, direction):
        cell = {k.split("/")[-1]: v for k, v in w.items() if direction in k}
        h = c = np.zeros(4)
        for x in xs:
            gates = x @ cell["kernel"] + h @ cell["recurrent_kernel"] + cell["bias"]
            i, f, g, o = np.split(gates, 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            h = sigmoid(o) * np.tanh(c)
            yield h

    def equations(m, _):
        m2 = np.c_[list(lstm(m, "forward")), list(lstm(m[::-1], "backward"))[::-1]]
        return np.c_[np.c_[m * m, m] @ w["start/kernel"], np.c_[m * m, m2] @ w["end/kernel"]]

    check(outputs, equations)


def test_no_answer_subtracts_one_learned_logit():
    logits = np.where(C_MASK, C[..., 0], -1e9).astype(np.float32)
    (start, _), w = run(layers.NoAnswer(4), C, logits, logits, C_MASK)

    def equations(c, _):
        summary = np.tile(mean(softmax(c[:, 0]), c), 2)
        hidden = relu(summary @ w["hidden/kernel"] + w["hidden/bias"])
        return c[:, 0] - (hidden @ w["score/kernel"] + w["score/bias"])

    check(start, equations)


def layer_norm(x, w, name):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-12) * w[f"{name}/gamma"] + w[f"{name}/beta"]


@pytest.mark.parametrize("training", [False, True])  # which computes it with fused kernels
def test_transformer_block(training):
    block, ids = layers.TransformerBlock(heads=2, width=9), C_MASK.astype(np.int32)
    _, w = run(block, C, ids)

    def dense(x, name):
        return x @ w[f"{name}/kernel"] + w[f"{name}/bias"]

    def gelu(x):
        return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2

    def equations(xs, _):
        q, k, v = np.split(dense(xs, "qkv"), 3, axis=1)
        for x, qi in zip(xs, q, strict=True):
            heads = [
                mean(softmax(k[:, head] @ qi[head] / math.sqrt(3)), v[:, head])
                for head in (slice(0, 3), slice(3, 6))
            ]
            x = layer_norm(x + dense(np.concatenate(heads), "mix"), w, "attention_norm")
            yield layer_norm(x + dense(gelu(dense(x, "widen")), "narrow"), w, "output_norm")

    check(np.asarray(block(C, ids, training=training)), lambda c, q: list(equations(c, q)))


def test_pair_embedding_adds_position_side_and_match():
    ids = np.int32([[2, 7, 8, 3, 8, 9, 9]])  # [CLS], two pieces of a question, [SEP], a context
    outputs, w = run(layers.PairEmbedding(8, match=True), C[:1], ids, np.int32([[[1, 1], [2, 2]]]))
    sides, matches = [0, 0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 0, 0]
    for i, (side, match) in enumerate(zip(sides, matches, strict=True)):
        x = C[0, i] + w["position"][i] + w["side"][side] + match * w["matched"]
        np.testing.assert_allclose(outputs[0, i], layer_norm(x, w, "norm"), atol=2e-5)


def test_a_token_is_its_first_and_last_piece_less_the_first_of_the_sequence():
    places = np.int32([[[1, 3], [4, 4]], [[2, 2], [3, 3]]])
    outputs, _ = run(layers.TokenStates(), C[:2], places)
    for found, states, tokens in zip(outputs, C, places, strict=False):
        expected = [np.r_[states[a] - states[0], states[b] - states[0]] for a, b in tokens]
        np.testing.assert_allclose(found, expected, atol=1e-6)


def characters(*tokens):
    return np.array([tokens], "U16").view(np.int32).reshape(1, -1, 16)


def test_match_features():
    context = characters("Café", "cafe", "builder", "Rome", "Rome", "tea", "")
    features = layers.MatchFeatures()(context, characters("cafe", "building", "Rome", "eat", ""))
    expected = [
        [0, 1, 1, 0.5],
        [1, 1, 1, 0.5],
        [0, 0, 1, 1],
        [1, 1, 1, 0.5],
        [1, 1, 1, 0.5],
        [0, 0, 0, 1],
    ]
    np.testing.assert_array_equal(features[0, :6], expected)


def test_word_shape_tells_shapes_apart_and_nothing_else():
    tokens = characters("Paris", "NATO", "1990", "42", "the", ",", "Émile", "2024")
    vectors = ops.convert_to_numpy(layers.WordShape()(tokens))[0]
    assert len(np.unique(vectors[:6], axis=0)) == 6
    np.testing.assert_array_equal(vectors[6:], vectors[[0, 2]])


def test_word_vector_is_the_scaled_mean_of_its_pieces():
    outputs, w = run(layers.WordEmbedding(9, 5), np.array([[[3, 4, 0, 0]]]))
    total = w["table"][3] + w["table"][4]
    np.testing.assert_allclose(outputs[0, 0], 8 * total / np.linalg.norm(total), atol=1e-5)


@pytest.mark.parametrize("variational", [False, True])
def test_dropout(variational):
    layer, ones = layers.SequenceDropout(0.25, variational), np.ones((200, 9, 50), np.float32)
    dropped = ops.convert_to_numpy(layer(ones, training=True))
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert dropped.max() == pytest.approx(4 / 3)
    assert (dropped == dropped[:, :1]).all() == variational
    assert not np.array_equal(dropped, layer(ones, training=True))
    np.testing.assert_array_equal(layer(ones), ones)


def test_question_alignment():
    outputs, w = run(layers.QuestionAlignment(), C, Q, Q_MASK)

    def alpha(x):
        return relu(x @ w["projection/kernel"] + w["projection/bias"])

    check(outputs, lambda p, q: [mean(softmax(alpha(q) @ alpha(pi)), q) for pi in p])


def test_bilinear_logits():
    outputs, w = run(layers.BilinearLogits(), C, Q, C_MASK, Q_MASK)
    for logits, name in zip(outputs, ("start", "end"), strict=True):

        def equations(p, tokens, name=name):
            q = mean(softmax(tokens @ w["importance/kernel"].ravel()), tokens)
            return [pi @ w[f"{name}/kernel"].T @ q for pi in p]

        check(logits, equations)


def test_gated_attention():
    outputs, w = run(layers.GatedAttention(4), C, Q, Q_MASK)

    def equations(u, memory):
        for ut in u:
            s = [relu(ut @ w["query/kernel"]) @ relu(m @ w["key/kernel"]) / 2 for m in memory]
            both = np.r_[ut, mean(softmax(s), memory)]
            yield sigmoid(both @ w["gate/kernel"]) * both

    check(outputs, lambda u, memory: list(equations(u, memory)))


def test_highway():
    outputs, w = run(layers.Highway(), C)

    def equations(x, _):
        g = sigmoid(x @ w["gate/kernel"] + w["gate/bias"])
        return g * relu(x @ w["transform/kernel"] + w["transform/bias"]) + (1 - g) * x

    check(outputs, equations)


def test_context_query_attention():
    outputs, w = run(layers.ContextQueryAttention(), C, Q, C_MASK, Q_MASK)

    def equations(c, q):
        s = np.array([[w["similarity"].ravel() @ np.r_[ci, qj, ci * qj] for qj in q] for ci in c])
        by_rows, by_columns = (np.apply_along_axis(softmax, axis, s) for axis in (1, 0))
        a, b = by_rows @ q, by_rows @ by_columns.T @ c
        return np.c_[c, a, c * a, c * b]

    check(outputs, equations)


def test_convolution_block():
    outputs, w = run(layers.ConvolutionBlock(2, kernel_size=3, heads=2), C, C_MASK)

    def dense(x, name):
        return x @ w[f"{name}/kernel"] + w.get(f"{name}/bias", 0)

    def norm(x, n):
        scaled = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return scaled * w[f"gamma_{n}"] + w[f"beta_{n}"]

    def equations(x, _):
        angles = np.outer(range(len(x)), 10_000 ** (-np.arange(0, WIDTH, 2) / WIDTH))
        x = x + np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(x.shape)
        for n in range(2):
            padded = np.pad(norm(x, n), [(1, 1), (0, 0)])
            each = [(padded[t : t + 3] * w[f"depthwise_{n}"]).sum(0) for t in range(len(x))]
            x = x + relu(dense(np.array(each), f"pointwise_{n}"))
        q, k, v = (np.split(part, 2, 1) for part in np.split(dense(norm(x, 2), "qkv"), 3, 1))
        heads = [[mean(softmax(k[h] @ qt / 3**0.5), v[h]) for qt in q[h]] for h in range(2)]
        x = x + dense(np.concatenate(heads, axis=1), "mix")
        return x + dense(relu(dense(norm(x, 3), "hidden")), "project")

    check(outputs, equations)


@pytest.mark.parametrize(
    ("options", "shared"),  # the axes along which one draw holds
    [
        ({"dropout": 0.5}, ()),
        ({"dropout": 0.5, "variational": True}, (1,)),
        ({"skip_rates": (0.0, 0.5)}, (1, 2)),
    ],
)
def test_a_convolution_block_drops_numbers_columns_or_whole_sub_layers(options, shared):
    keras.utils.set_random_seed(0)
    block = layers.ConvolutionBlock(0, kernel_size=3, heads=2, **options)
    x, mask = np.zeros((40, 5, 8), np.float32), np.ones((40, 5), bool)
    block.build(x.shape)
    for layer in (block.mix, block.project):
        layer.kernel.assign(np.zeros((8, 8)))
    positions = np.asarray(block(x, mask))
    block.project.bias.assign(np.ones(8))  # so the last sub-layer adds 1, and the other nothing
    added = np.round(np.asarray(block(x, mask, training=True)) - positions, 4)
    assert set(added.flat) == {0, 2}
    assert tuple(axis for axis in range(3) if not np.ptp(added, axis=axis).any()) == shared
