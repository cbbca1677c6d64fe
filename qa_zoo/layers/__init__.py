"""The Keras layers from which every model is built. Importing them registers them for loading."""

from qa_zoo.layers.attention import (
    BasicAttention,
    BidirectionalAttention,
    Coattention,
    MatchingSelfAttention,
    OtherTokenAttention,
)
from qa_zoo.layers.base import Linear
from qa_zoo.layers.dropout import SequenceDropout
from qa_zoo.layers.embedding import (
    AlignedEmbedding,
    CharacterCNN,
    MatchFeatures,
    TokenMask,
    WordEmbedding,
    WordShape,
)
from qa_zoo.layers.loss import TokenCrossEntropy
from qa_zoo.layers.output import NoAnswer, PointerNetwork, TokenLogits
from qa_zoo.layers.recurrence import BidirectionalRNN
from qa_zoo.layers.transformer import PairEmbedding, PooledStates, TokenStates, TransformerBlock

__all__ = [
    "AlignedEmbedding",
    "BasicAttention",
    "BidirectionalAttention",
    "BidirectionalRNN",
    "CharacterCNN",
    "Coattention",
    "Linear",
    "MatchFeatures",
    "MatchingSelfAttention",
    "NoAnswer",
    "OtherTokenAttention",
    "PairEmbedding",
    "PointerNetwork",
    "PooledStates",
    "SequenceDropout",
    "TokenCrossEntropy",
    "TokenLogits",
    "TokenMask",
    "TokenStates",
    "TransformerBlock",
    "WordEmbedding",
    "WordShape",
]
