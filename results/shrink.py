"""Makes a six-layer reader: half the layers of `minilm12`, which learn to stand in for all.

    python results/shrink.py --flagfile=flags/shrink.flags

It takes the training flags, resumes when repeated, and needs TensorFlow. The whole reader, which
--init_from names, reads every window too. Its probabilities, ranking score and states are the only
targets, as in TinyBERT (Jiao et al., 2020); the labels just place the windows.
"""

import dataclasses
import re
import sys

from qa_zoo.config import Config
from qa_zoo.config.flagfiles import define_settings, parse, train_settings
from qa_zoo.system import framework
from qa_zoo.training.inputs import open_source
from qa_zoo.training.plan import make_plan
from qa_zoo.training.session import carry_out, deadline_of

# Each layer that is kept, and the teacher's layer whose output it learns. The others were dropped
# one by one, each time that whose loss changed the probabilities of 48 training questions least.
LAYERS = {0: 0, 1: 2, 4: 5, 6: 6, 7: 7, 8: 11}
TEMPERATURE, SCORE_WEIGHT, STATES_WEIGHT = 2.0, 0.02, 3.0


def kept(weights, layers):
    """Without the other layers' weights, and numbered anew."""
    names = {f"encoder_{old}": f"encoder_{new}" for new, old in enumerate(layers)}
    parts = {name: name.partition("/") for name in weights}
    return {
        names.get(layer, layer) + slash + rest: weights[name]
        for name, (layer, slash, rest) in parts.items()
        if layer in names or not re.fullmatch(r"encoder_\d+", layer)
    }


def taught_step(source, layers):
    framework.start()
    import keras
    import tensorflow as tf

    from qa_zoo.models.builder import build_model
    from qa_zoo.models.weights import start_from
    from qa_zoo.training.step_tf import TensorFlowStep

    def with_states(model, indices):
        states = [model.get_layer(f"encoder_{index}").output for index in indices]
        return keras.Model(model.input, (model.output, states))

    def divergence(wanted, found):
        """Of each row. "No answer" has logit 0."""
        p, q = (
            tf.nn.log_softmax(tf.pad(x, [[0, 0], [0, 1]]) / TEMPERATURE) for x in (wanted, found)
        )
        return TEMPERATURE**2 * tf.reduce_sum(tf.exp(p) * (p - q), axis=1)

    def unexplained(wanted, found, real):
        """Each row's squared error, as a share of the teacher's variance."""
        wanted, found = tf.cast(wanted, tf.float32), tf.cast(found, tf.float32)
        variance = tf.reduce_mean(tf.math.reduce_variance(tf.boolean_mask(wanted, real), axis=0))
        errors = tf.where(real, tf.reduce_mean((found - wanted) ** 2, axis=2), 0.0)
        return (
            tf.reduce_sum(errors, 1) / tf.math.count_nonzero(real, 1, dtype=tf.float32) / variance
        )

    class TaughtStep(TensorFlowStep):
        def __init__(self, config, *arguments):
            super().__init__(config, *arguments)
            teacher = build_model(source.config.replace(precision=config.precision, dropout=0.0))
            self._teacher = with_states(start_from(teacher, source.weights()), layers.values())
            self._student = with_states(self.model, range(len(layers)))

        def loss(self, batch):
            inputs, real = {name: batch[name] for name in self.model.input}, batch["piece_ids"] > 0
            taught = self._teacher(inputs, training=True)  # which fuses operators
            wanted, targets = tf.nest.map_structure(tf.stop_gradient, taught)
            found, states = self._student(inputs, training=True)
            spans = [divergence(wanted[x], found[x]) for x in ("start_logits", "end_logits")]
            errors = [unexplained(*pair, real) for pair in zip(targets, states, strict=True)]
            total = tf.reduce_mean(spans, 0) + STATES_WEIGHT * tf.reduce_mean(errors, 0)
            total += SCORE_WEIGHT * (found["score"] - wanted["score"]) ** 2
            return tf.reduce_sum(total * batch["weight"])

    return TaughtStep


def shrink(config, layers=LAYERS):
    source = open_source(config.init_from)
    deadline, plan = deadline_of(config), make_plan(config.replace(rank_teacher=""))
    if plan.source:  # it has not begun
        smaller = plan.run.config.replace(
            model="minilm", transformer_layers=len(layers), ranks=True
        )
        plan.run = dataclasses.replace(plan.run, config=smaller)
        plan.first_weights = kept(source.weights(), layers)
    plan.make_step = taught_step(source, layers)
    carry_out(plan, deadline)
    return plan.run.path


if __name__ == "__main__":
    framework.own_process()
    print(shrink(Config(**train_settings(parse(define_settings, sys.argv[1:])[0]))))
