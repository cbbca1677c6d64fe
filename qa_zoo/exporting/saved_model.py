"""A SavedModel that takes text: the twin, in core TensorFlow ops, of `inference` and `reader`."""

from pathlib import Path

import tensorflow as tf

from qa_zoo.answering.engine_keras import load_model
from qa_zoo.answering.inference import BATCH_TOKENS
from qa_zoo.config import Config
from qa_zoo.errors import InputError
from qa_zoo.exporting.graph_text import GraphText, GraphTokens
from qa_zoo.layers.base import Tensor
from qa_zoo.models.builder import tf_signature
from qa_zoo.storage.runs import Run
from qa_zoo.system.limits import MAX_CONTEXT_CHARACTERS, MAX_QUESTION_CHARACTERS
from qa_zoo.text.windows import stride


def write_saved_model(run: Run, weights: str | None, folder: Path, threshold: float) -> None:
    # In float32 and never through cuDNN, so that what is exported beside a GPU runs without one.
    model = load_model(run, weights, recurrence="tuned")
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    forward = tf.function(lambda inputs: model(inputs), [tf_signature(model)], autograph=False)
    module.logits = tf.function(lambda **inputs: forward(inputs), autograph=False)
    signatures = {"logits": module.logits.get_concrete_function(**tf_signature(model))}
    if run.config.tokenizer == "regexp":
        module.text = GraphText(run.config, run.vocabulary())
        reader = _GraphReader(run.config, module.text, forward, threshold)
        strings = [tf.TensorSpec([None], tf.string, name) for name in ("question", "context")]
        module.answer = tf.function(reader.answer, strings, autograph=False)
        signatures["serving_default"] = module.answer
    try:
        tf.saved_model.save(module, str(folder), signatures)
    except tf.errors.OpError as error:
        raise InputError(f"the export cannot be written ({error.message})") from None
    (folder / "assets.extra").mkdir()
    Run(folder / "assets.extra", run.config, run.data).write_vocabulary(run.vocabulary())


class _GraphReader:
    """A batch's tokens lie end to end in flat tensors, so memory follows the total length."""

    def __init__(self, config: Config, text: GraphText, forward: Tensor, threshold: float) -> None:
        self._config, self._text, self._forward, self._threshold = config, text, forward, threshold

    def answer(self, question: Tensor, context: Tensor) -> dict[str, Tensor]:
        with tf.control_dependencies(_checks(question, context)):
            question, context = tf.identity(question), tf.identity(context)
        questions, contexts = self._text.tokenize(question), self._text.tokenize(context)
        start, end = self._logits(questions, contexts)
        text_of = tf.repeat(tf.range(tf.size(context)), contexts.counts)
        first, last, logit = _joint(start, end, text_of, tf.size(context), self._config)
        score = tf.exp(logit - sum(_log_total(x, text_of, tf.size(context)) for x in (start, end)))

        answered = (contexts.counts > 0) & (questions.counts > 0)
        outputs = {}
        if self._config.no_answer:
            outputs["no_answer_probability"] = tf.where(answered, tf.sigmoid(-logit), 1.0)
            answered &= outputs["no_answer_probability"] <= self._threshold
        begin, stop = (
            tf.gather(tf.pad(edges, [[1, 0]], constant_values=-1), tf.where(answered, at + 1, 0))
            for edges, at in ((contexts.starts, first), (contexts.ends, last))
        )
        found = tf.strings.substr(context, tf.maximum(begin, 0), stop - begin, unit="UTF8_CHAR")
        score = tf.where(answered, tf.minimum(score, 1.0), 0.0)
        return outputs | {"answer": found, "start": begin, "end": stop, "score": score}

    def _logits(self, questions: GraphTokens, contexts: GraphTokens) -> tuple[Tensor, Tensor]:
        """A start and an end logit for every context token. See `data.windows`."""
        length, step = self._config.context_length, stride(self._config.context_length)
        tokens = contexts.counts
        last_start = tf.maximum(tokens - length, 0)
        counts = tf.where(tokens > 0, (last_start + step - 1) // step + 1, 0)
        numbers = tf.ragged.range(counts, row_splits_dtype=tf.int32)
        number, text = numbers.values, numbers.value_rowids()  # of each window
        tokens, last_start = tf.gather(tokens, text), tf.gather(last_start, text)
        before, begin, after = (tf.minimum((number + d) * step, last_start) for d in (-1, 0, 1))
        keep_start = tf.where(number == 0, 0, (before + length + begin) // 2) - begin
        keep_end = tf.where(begin == last_start, tokens, (begin + length + after) // 2) - begin
        sizes = tf.minimum(tokens, length)
        begin += tf.gather(tf.cumsum(contexts.counts, exclusive=True), text)
        question_begin = tf.gather(tf.cumsum(questions.counts, exclusive=True), text)
        question_sizes = tf.minimum(tf.gather(questions.counts, text), self._config.question_length)
        order = tf.argsort(sizes, direction="DESCENDING", stable=True)

        def read(calls: Tensor, done: Tensor, places: Tensor, logits: Tensor) -> Tensor:
            chosen = order[done : done + tf.maximum(BATCH_TOKENS // sizes[order[done]], 1)]

            def of(values: Tensor) -> Tensor:
                return tf.gather(values, chosen)[:, None]

            outputs = self._forward(
                _rows("context", contexts, of(begin), of(sizes))
                | _rows("question", questions, of(question_begin), of(question_sizes))
            )
            both = tf.stack([outputs["start_logits"], outputs["end_logits"]], axis=-1)
            offsets = tf.range(tf.shape(both)[1])
            kept = (offsets >= of(keep_start)) & (offsets < of(keep_end))
            places = places.write(calls, tf.boolean_mask(of(begin) + offsets, kept))
            logits = logits.write(calls, tf.boolean_mask(both, kept))
            return calls + 1, done + tf.size(chosen), places, logits

        places, logits = (
            tf.TensorArray(dtype, 0, True, infer_shape=False, element_shape=(None, *shape)).write(
                0, tf.zeros((0, *shape), dtype)
            )
            for dtype, shape in ((tf.int32, ()), (tf.float32, (2,)))
        )
        _, _, places, logits = tf.while_loop(
            lambda _, done, *__: done < tf.size(order), read, (1, 0, places, logits), None, 1
        )
        both = tf.gather(logits.concat(), tf.math.invert_permutation(places.concat()))
        return both[:, 0], both[:, 1]


def _checks(question: Tensor, context: Tensor) -> list[tf.Operation]:
    same = tf.size(question) == tf.size(context)
    checks = [tf.debugging.Assert(same, ["question and context must have as many items"])]
    limits = {"question": MAX_QUESTION_CHARACTERS, "context": MAX_CONTEXT_CHARACTERS}
    for (name, limit), texts in zip(limits.items(), (question, context), strict=True):
        short = tf.reduce_all(tf.strings.length(texts, unit="UTF8_CHAR") <= limit)
        checks.append(tf.debugging.Assert(short, [f"a {name} is over {limit:,} characters"]))
        replaced = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        valid = tf.reduce_all(replaced == texts)
        checks.append(tf.debugging.Assert(valid, [f"a {name} is not UTF-8"]))
    return checks


def _rows(side: str, tokens: GraphTokens, begin: Tensor, sizes: Tensor) -> dict[str, Tensor]:
    """Model inputs for runs of tokens, padded on the right. `begin` and `sizes` are (rows, 1)."""
    offsets = tf.range(tf.maximum(tf.reduce_max(sizes), 1))
    index = tf.where(offsets < sizes, begin + offsets + 1, 0)
    return {
        f"{side}_{name}": tf.gather(tf.pad(values, [[1, 0], [0, 0]][: values.shape.rank]), index)
        for name, values in tokens.features.items()
    }


def _joint(start: Tensor, end: Tensor, text_of: Tensor, texts: Tensor, config: Config) -> Tensor:
    """Each text's best first token, last token and their summed logit. See `decoding.joint`."""
    tokens, width = tf.size(start), config.max_answer_tokens
    padded_end, padded_text = tf.pad(end, [[0, width]]), tf.pad(text_of + 1, [[0, width]]) - 1

    def extend(offset: Tensor, best: Tensor, best_offset: Tensor) -> Tensor:
        candidate = padded_end[offset : offset + tokens]
        better = (padded_text[offset : offset + tokens] == text_of) & (candidate > best)
        return offset + 1, tf.where(better, candidate, best), tf.where(better, offset, best_offset)

    _, best_end, offsets = tf.while_loop(
        lambda offset, *_: offset < width, extend, (1, end, tf.zeros_like(text_of))
    )
    scores = start + best_end
    logit = tf.math.unsorted_segment_max(scores, text_of, texts)
    winners = tf.where(scores == tf.gather(logit, text_of), tf.range(tokens), tokens)
    first = tf.minimum(tf.math.unsorted_segment_min(winners, text_of, texts), tokens)
    return first, first + tf.gather(tf.pad(offsets, [[0, 1]]), first), logit


def _log_total(logits: Tensor, text_of: Tensor, texts: Tensor) -> Tensor:
    top = tf.math.unsorted_segment_max(logits, text_of, texts)
    shifted = tf.cast(tf.exp(logits - tf.gather(top, text_of)), tf.float64)
    total = tf.math.unsorted_segment_sum(shifted, text_of, texts)
    return top + tf.cast(tf.math.log(total), tf.float32)
