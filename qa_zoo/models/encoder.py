"""The opening of every model: embed both sides, then encode them with shared weights."""

from qa_zoo import layers
from qa_zoo.config import ModelSpec
from qa_zoo.layers.base import Tensor
from qa_zoo.models.stages import Reading, concatenate, rnn
from qa_zoo.text.features import SIDES


def encode(config: ModelSpec, inputs: dict[str, Tensor]) -> Reading:
    """Clary's sections 3.1 and 3.2, and Dong and Li's 3.1."""
    masks = [layers.TokenMask(name=f"{side}_mask")(inputs[f"{side}_ids"]) for side in SIDES]
    context, question = _embed(config, inputs, masks)
    for index in range(config.layers):
        encoder = rnn(config, f"encoder_{index}")
        context, question = encoder(context, masks[0]), encoder(question, masks[1])  # (B, N, 2h)
    return Reading(context, question, *masks)


def _embed(config: ModelSpec, inputs: dict[str, Tensor], masks: list[Tensor]) -> list[Tensor]:
    embedding = layers.WordEmbedding(
        config.vocabulary_size,
        config.embedding_size,
        trainable=config.word_vectors == "none",
        name="embedding",
    )
    words = [embedding(inputs[f"{side}_ids"]) for side in SIDES]
    characters = [inputs.get(f"{side}_characters") for side in SIDES]
    features = [words]  # each entry is a pair: the context's and the question's
    if config.aligned_embedding:
        features.append(layers.AlignedEmbedding(config.hidden_size, name="aligned")(*words, *masks))
    if config.match_features:
        match = layers.MatchFeatures(name="match")
        features.append([match(*characters), match(*reversed(characters))])
    if config.word_shape:
        shape = layers.WordShape(name="shape")
        features.append([shape(side) for side in characters])
    if config.character_filters:
        cnn = layers.CharacterCNN(config.character_filters, name="characters")
        features.append([cnn(side) for side in characters])
    return [
        concatenate([pair[index] for pair in features], f"{side}_features")
        for index, side in enumerate(SIDES)
    ]
