"""Rewrites the tables in README.md and docs/results.md from the records beside this file.

A table goes between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

from qa_zoo.config.presets import DECODERS, PRESETS
from qa_zoo.report import bootstrap
from qa_zoo.report.results import published
from qa_zoo.report.tables import format_table
from qa_zoo.storage.records import RECORD_FILE, Record

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
EQUAL_BUDGET = "_one_epoch"
TRAINING_QUESTIONS = 87_599
TRADE_WORDS = r"\(R\)| Processor @"  # left out of a CPU's name

# Clary's dev F1 is against the first gold answer alone. This is bidaf's, by step.
CLARY_F1 = {5_000: 65.89, 10_000: 66.04, 14_000: 67.40}
CLARY = (
    ("LSTM against GRU", "bidaf", "bidaf_gru", CLARY_F1[10_000] - 65.58),
    ("LSTM output layer against dense", "bidaf", "bidaf_dense", CLARY_F1[5_000] - 65.96),
)
DONG_AND_LI = (
    ("Coattention against basic, GRU", "coattention_gru", "baseline"),
    ("Coattention against basic, LSTM", "coattention_lstm2", "basic_lstm2"),
    ("Two LSTM layers against one GRU, basic", "basic_lstm2", "baseline"),
    ("Two LSTM layers against one GRU, coattention", "coattention_lstm2", "coattention_gru"),
    ("Self-attention, GRU", "coattention_selfattn_gru", "coattention_gru"),
    ("Self-attention, LSTM", "coattention_selfattn_lstm2", "coattention_lstm2"),
    ("Pointer against dense", "coattention_pointer_lstm2", "coattention_lstm2"),
)


def read_records():
    folders = [path.parent for path in ROOT.glob(f"results/*/{RECORD_FILE}")]
    records = {folder.name: Record.open(folder) for folder in sorted(folders)}
    return dict(sorted(records.items(), key=lambda item: list(PRESETS).index(item[1].config.model)))


def summary(records):
    rows = []
    for name, record in records.items():
        scores, paper = record.metrics[record.paper_decoder], published(record.config)
        vectors = record.config.word_vectors
        rows.append(
            {
                "flagfile": name,
                "steps": record.progress.step,
                "vectors": "GloVe stand-in" if "standin" in vectors else vectors.split("/")[-1],
                "exact_match": scores["exact_match"],
                "f1": scores["f1"],
                "paper F1, fully trained": paper and paper.f1,
            }
        )
    return rows


def papers(records):
    """The best run of each variant, by its paper's decoder."""
    best = {}
    for record in records.values():
        preset, f1 = PRESETS[record.config.model], record.metrics[record.paper_decoder]["f1"]
        if preset.paper and f1 > best.get(record.config.model, {"f1": 0})["f1"]:
            paper = published(record.config)
            best[record.config.model] = {
                "model": record.config.model,
                "epochs": round(record.progress.examples / TRAINING_QUESTIONS),
                "decoder": record.paper_decoder,
                "f1": f1,
                "paper_f1": paper and paper.f1,
                "paper_split": paper and paper.measure,
            }
    return list(best.values())


def runs(records):
    rows = summary(records)
    for row, record in zip(rows, records.values(), strict=True):
        low, high = bootstrap.intervals(record.articles[record.paper_decoder])[1]
        row |= {
            "f1_low": low,
            "f1_high": high,
            "paper F1, fully trained": row.pop("paper F1, fully trained"),
            "parameters": record.progress.parameters,
            "training_minutes": round(record.progress.seconds / 60),
            "hardware": re.sub(TRADE_WORDS, "", ", then ".join(record.progress.hardware)),
        }
    return rows


def first_gold(records):
    rows = [
        {"run": "Clary", "steps": steps, "f1": f1, "f1_low": None, "f1_high": None}
        for steps, f1 in CLARY_F1.items()
    ]
    for name, record in records.items():
        if record.config.model == "bidaf" and not name.endswith(EQUAL_BUDGET):
            totals = record.articles["first_gold"]
            f1, (low, high) = bootstrap.means(totals)[1], bootstrap.intervals(totals)[1]
            steps = record.progress.step
            rows.append({"run": name, "steps": steps, "f1": f1, "f1_low": low, "f1_high": high})
    return sorted(rows, key=lambda row: row["steps"])


def coattention_curve(records):
    return [
        {"steps": p.step, "training loss": p.loss, "exact_match": p.exact_match, "f1": p.f1}
        for p in records["coattention_lstm2"].progress.curve
    ]


def claims(records):
    pairs = [(*claim, True) for claim in CLARY] + [
        (claim, a, b, PRESETS[a].published.f1 - PRESETS[b].published.f1, False)
        for claim, a, b in DONG_AND_LI
    ]
    rows = []
    for claim, ours, theirs, paper, first_only in pairs:
        pair, found = [records.get(name + EQUAL_BUDGET) for name in (ours, theirs)], [None] * 4
        if all(pair):
            measure = "first_gold" if first_only else pair[0].paper_decoder
            found = bootstrap.difference(*(record.articles[measure] for record in pair))
        keys = "f1_difference", "f1_difference_low", "f1_difference_high", "p_value"
        name = claim + " (first gold answer)" * first_only
        rows.append({"claim": name, "paper": paper, **dict(zip(keys, found, strict=True))})
    return rows


def decoders(records):
    rows = []
    for name, record in records.items():
        f1 = {decoder: record.metrics[decoder]["f1"] for decoder in DECODERS}
        gains = {
            "constrained less argmax": f1["constrained"] - f1["argmax"],
            "beam less constrained": f1["beam"] - f1["constrained"],
            "argmax invalid (%)": record.metrics["argmax"]["invalid_spans"],
        }
        rows.append({"flagfile": name, **f1, **gains})
    return rows


def not_run(records):
    names = sorted(path.stem for path in ROOT.glob("flags/*.flags"))
    return [{"flagfile": name} for name in names if name not in records and "minilm" not in name]


TABLES = {
    table.__name__: table
    for table in (papers, runs, first_gold, coattention_curve, claims, decoders, not_run)
}


def with_tables(page, records):
    def table(found):
        rows = TABLES[found[2]](records)
        return f"{found[1]}\n{format_table(rows, 'markdown') if rows else 'None.'}\n\n"

    return re.sub(r"(<!-- table: (\w+) -->\n).*?(?=<!-- end -->)", table, page, flags=re.S)


if __name__ == "__main__":
    records = read_records()
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8"), records), "utf-8")
