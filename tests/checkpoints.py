"""Tiny made-up checkpoints in Hugging Face's files, and their forward pass in plain NumPy."""

import json
import math

import ml_dtypes
import numpy as np
import safetensors.numpy
from helpers import TRAIN
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from qa_zoo.data.reading import read_data

WIDTH, HEADS, POSITIONS = 16, 2, 64
PARTS = {
    "bert": (
        "attention.self.query attention.self.key attention.self.value attention.output.dense "
        "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"
    ),
    "distilbert": (
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
        "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm"
    ),
}
SHAPES = [*[(WIDTH, WIDTH)] * 4, (WIDTH,), (32, WIDTH), (WIDTH, 32), (WIDTH,)]
CLASSIFIERS = {
    "bert": ("bert.pooler.dense", np.tanh, "classifier"),
    "distilbert": ("pre_classifier", lambda x: np.maximum(x, 0), "classifier"),
    "roberta": ("classifier.dense", np.tanh, "classifier.out_proj"),
}


def make_tokenizer(family):
    texts = sorted({text for e in read_data(TRAIN).examples for text in (e.context, e.question)})
    if "roberta" not in family:
        letters = "abcdefghijklmnopqrstuvwxyz0123456789"
        words = "[PAD] [UNK] [CLS] [SEP] the of was what is é ? . , 北 ##京"
        pieces = [*words.split(), *letters, *(f"##{letter}" for letter in letters)]
        tokenizer = Tokenizer(models.WordPiece({p: n for n, p in enumerate(pieces)}))
        tokenizer.add_special_tokens(pieces[:4])
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        return tokenizer
    options = {"special_tokens": ["<s>", "<pad>", "</s>", "<unk>"], "show_progress": False}
    if family == "roberta":
        tokenizer, alphabet = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(vocab_size=500, initial_alphabet=alphabet, **options)
    else:
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=300, unk_token="<unk>", **options)
    tokenizer.train_from_iterator(texts[:40], trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


class Made:
    """`head` is read, rank, rank2 (two labels), a pooling (cls, mean or max), or none."""

    def __init__(self, folder, family="bert", head="read", layers=1, seed=0):
        self.folder, self.source, self.head = folder, f"hf:{folder}", head
        self.stem = stem = family.removeprefix("xlm-")
        self.tokenizer = make_tokenizer(family)
        folder.mkdir(parents=True, exist_ok=True)
        self.tokenizer.save(str(folder / "tokenizer.json"))
        self.epsilon, self.first = (0.1, 2) if stem == "roberta" else (1e-12, 0)
        keys = ("num_hidden_layers", "num_attention_heads")
        keys = ("n_layers", "n_heads") if stem == "distilbert" else keys
        self.write("config.json", model_type=family, layer_norm_eps=self.epsilon)
        self.write("config.json", **dict(zip(keys, (layers, HEADS), strict=True)))

        rows = {"word": self.tokenizer.get_vocab_size(), "position": POSITIONS + self.first}
        rows |= {} if stem == "distilbert" else {"token_type": 1 if stem == "roberta" else 2}
        shapes = {f"{stem}.embeddings.{n}_embeddings.weight": (x, WIDTH) for n, x in rows.items()}
        block = "transformer" if stem == "distilbert" else "encoder"
        names = PARTS.get(stem, PARTS["bert"]).split()
        self.blocks = [[f"{stem}.{block}.layer.{n}.{x}" for x in names] for n in range(layers)]
        parts = {name: x for block in self.blocks for name, x in zip(block, SHAPES, strict=True)}
        parts[f"{stem}.embeddings.LayerNorm"] = (WIDTH,)
        if head == "read":
            parts["qa_outputs"] = (2, WIDTH)
        elif head.startswith("rank"):
            hidden, _, output = CLASSIFIERS[stem]
            parts |= {hidden: (WIDTH, WIDTH), output: (1 + (head == "rank2"), WIDTH)}
            self.write("config.json", architectures=["SomeForSequenceClassification"])
        elif head != "none":
            self._describe_pooling()
        for name, shape in parts.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        random = np.random.default_rng(seed)
        self.tensors = {  # which bfloat16 holds exactly
            name: random.normal(0, 0.4, shape).astype(ml_dtypes.bfloat16).astype(np.float32)
            for name, shape in shapes.items()
        }
        safetensors.numpy.save_file(self.tensors, folder / "model.safetensors")

    def write(self, name, **values):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(
            json.dumps((json.loads(path.read_text()) if path.exists() else {}) | values)
        )

    def _describe_pooling(self):
        kinds = {"Transformer": "", "Pooling": "1_Pooling"}
        kinds |= {"Normalize": "2_Normalize"} if self.head == "mean" else {}
        modules = [
            {"type": f"sentence_transformers.{k}", "path": path} for k, path in kinds.items()
        ]
        (self.folder / "modules.json").write_text(json.dumps(modules))
        modes = {"cls": "cls_token", "mean": "mean_tokens", "max": "max_tokens"}
        on = {f"pooling_mode_{key}": mode == self.head for mode, key in modes.items()}
        self.write("1_Pooling/config.json", **on)

    def _dense(self, x, name):
        return x @ self.tensors[f"{name}.weight"].T + self.tensors[f"{name}.bias"]

    def _norm(self, x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.epsilon)
        return x * self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"]

    def output(self, *texts):
        """Devlin et al.'s model, straight from the tensors, and the encoding that it read."""
        encoded, embeddings = self.tokenizer.encode(*texts), f"{self.stem}.embeddings"
        rows = {"word": encoded.ids, "position": self.first + np.arange(len(encoded))}
        rows |= {} if self.stem == "distilbert" else {"token_type": encoded.type_ids}
        x = sum(self.tensors[f"{embeddings}.{n}_embeddings.weight"][at] for n, at in rows.items())
        x = self._norm(x, f"{embeddings}.LayerNorm")
        for *qkv, mix, attention_norm, widen, narrow, output_norm in self.blocks:
            q, k, v = (self._dense(x, n).reshape(len(x), HEADS, -1).swapaxes(0, 1) for n in qkv)
            weights = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(WIDTH / HEADS))
            mixed = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(0, 1)
            x = self._norm(x + self._dense(mixed.reshape(len(x), -1), mix), attention_norm)
            wide = self._dense(x, widen)
            wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
            x = self._norm(x + self._dense(wide, narrow), output_norm)
        if self.head == "read":
            return self._dense(x, "qa_outputs"), encoded
        if self.head.startswith("rank"):
            hidden, activation, output = CLASSIFIERS[self.stem]
            logits = self._dense(activation(self._dense(x[0], hidden)), output)
            return logits[-1] - logits[:-1].sum(), encoded
        mean = x.mean(axis=0)
        return {"cls": x[0], "max": x.max(axis=0), "mean": mean / np.linalg.norm(mean)}[
            self.head
        ], encoded
