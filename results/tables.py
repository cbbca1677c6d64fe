"""Rewrites the tables in README.md and docs/results.md from the records beside this file,
and the README's table of readers from docs/.

A table goes between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

from qa_zoo.config.presets import DECODERS, PRESETS
from qa_zoo.report import bootstrap
from qa_zoo.report.results import has_paper_recipe, published
from qa_zoo.report.tables import format_table
from qa_zoo.storage.records import RECORD_FILE, Record
from qa_zoo.storage.shipped import DEFAULT

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
VARIANTS = [name for name, preset in PRESETS.items() if preset.paper]
TRAINING_QUESTIONS = 87_599
TRADE_WORDS = r"\(R\)| Processor @"  # left out of a CPU's name

DISTILBERT = "DistilBERT, ONNX int8"  # as benchmarks/predict.py names it
DISTILBERT_F1 = "86.9"  # as published

# Clary's dev F1 is against the first gold answer alone. It is by model and step.
CLARY_F1 = {
    "bidaf": {5_000: 65.89, 10_000: 66.04, 14_000: 67.40},
    "bidaf_dense": {5_000: 65.96},
    "bidaf_gru": {10_000: 65.58},
}
CLARY = (
    ("LSTM against GRU", "bidaf", "bidaf_gru"),
    ("LSTM output layer against dense", "bidaf", "bidaf_dense"),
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
    """By the name of their flagfile, such as `tuned/bidaf`."""
    results = ROOT / "results"
    folders = sorted(path.parent for path in results.rglob(RECORD_FILE))
    records = {folder.relative_to(results).as_posix(): Record.open(folder) for folder in folders}
    return dict(sorted(records.items(), key=lambda item: list(PRESETS).index(item[1].config.model)))


def reader_table(page):
    """The first table of a page in docs/ that has a row for each reader, by their names."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    table = re.search(r"^\| Reader \|.*?(?=\n\n)", text, re.M | re.S)[0]
    heading, _, *rows = (
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.split("\n")
    )
    return {row[0]: dict(zip(heading, row, strict=True)) for row in rows}


def readers(_records):
    """The headline figures of the two pages that give each with its method."""
    scored = reader_table("pretrained.md") | {DISTILBERT: {"Its F1": DISTILBERT_F1}}
    return [
        {
            "reader": re.sub("^pretrained:|,.*", "", name) + " (default)" * (name == DEFAULT),
            "f1": scored[name]["Its F1"],
            "speed": timed["To DistilBERT"] or "1x",
            "MB": int(timed["On disk (MB)"]),
        }
        for name, timed in reader_table("performance.md").items()
    ]


def recipe(record):
    is_paper = PRESETS[record.config.model].paper and has_paper_recipe(record.config)
    return "paper's" if is_paper else "ours"


def epochs(record):
    return record.config.epochs or round(record.progress.examples / TRAINING_QUESTIONS)


def f1_of(record, measure):
    return bootstrap.means(record.articles[measure])[1]


def our_runs(records, model):
    """A variant's tuned run, then the longer one that it gets if that falls short of its paper.

    Each comes with a remark on how it departs from the tuned recipe."""
    remarks = {f"tuned/{model}": None, f"{model}_longer": "longer, at a lower rate"}
    return [(records[name], remark) for name, remark in remarks.items() if name in records]


def papers(records):
    """Our recipe's runs, each by its paper's decoder and measure."""
    rows = []
    for record, remark in (run for model in VARIANTS for run in our_runs(records, model)):
        model = record.config.model
        preset = PRESETS[model]
        if preset.published:
            f1, paper_f1 = f1_of(record, preset.decoder), preset.published.f1
            note = "the paper's is on the test set" if preset.published.measure == "test" else None
        else:
            f1, paper_f1 = f1_of(record, "first_gold"), max(CLARY_F1[model].values())
            note = "both by the first gold answer"
        rows.append(
            {
                "paper's architecture": model,
                "recipe": recipe(record),
                "epochs": epochs(record),
                "decoder": preset.decoder,
                "dev F1": f1,
                "paper_f1": paper_f1,
                "note": remark or note,
            }
        )
    return rows


def runs(records):
    rows = []
    for name, record in records.items():
        scores, paper = record.metrics[record.paper_decoder], published(record.config)
        low, high = bootstrap.intervals(record.articles[record.paper_decoder])[1]
        rows.append(
            {
                "flagfile": name,
                "architecture": "paper's" if PRESETS[record.config.model].paper else "ours",
                "recipe": recipe(record),
                "epochs": epochs(record),
                "decoder": record.paper_decoder,
                "exact_match": scores["exact_match"],
                "f1": scores["f1"],
                "f1_low": low,
                "f1_high": high,
                "paper_f1": paper and paper.f1,
                "parameters": record.progress.parameters,
            }
        )
    return rows


def costs(records):
    """A table for each machine, as minutes don't compare between them."""
    tables = {}
    for name, record in records.items():
        hardware = re.sub(TRADE_WORDS, "", ", then ".join(record.progress.hardware))
        minutes = round(record.progress.seconds / 60)
        row = {hardware: name, "steps": record.progress.step, "training_minutes": minutes}
        tables.setdefault(hardware, []).append(row)
    return list(tables.values())


def first_gold(records):
    rows = []
    for model, curve in CLARY_F1.items():
        steps = max(curve, key=curve.get)
        row = {"paper's architecture": model, "run": "Clary's", "recipe": "paper's", "steps": steps}
        rows.append(row | {"f1": curve[steps], "f1_low": None, "f1_high": None})
        for name, record in records.items():
            if record.config.model == model:
                low, high = bootstrap.intervals(record.articles["first_gold"])[1]
                ours = {"run": name, "recipe": recipe(record), "steps": record.progress.step}
                scores = {"f1": f1_of(record, "first_gold"), "f1_low": low, "f1_high": high}
                rows.append(row | ours | scores)
    return rows


def claims(records):
    """Our recipe's runs of one variant against the tuned run of another."""
    pairs = [
        (f"{claim} (first gold answer)", a, b, CLARY_F1[a][steps] - f1, "first_gold")
        for claim, a, b in CLARY
        for steps, f1 in CLARY_F1[b].items()
    ] + [
        (claim, a, b, PRESETS[a].published.f1 - PRESETS[b].published.f1, PRESETS[a].decoder)
        for claim, a, b in DONG_AND_LI
    ]
    rows = []
    for claim, a, b, paper, measure in pairs:
        if not (other := records.get(f"tuned/{b}")):
            continue
        for record, remark in our_runs(records, a):
            found = bootstrap.difference(record.articles[measure], other.articles[measure])
            keys = "f1_difference", "f1_difference_low", "f1_difference_high", "p_value"
            label = f"{claim} ({remark})" if remark else claim
            row = {"paper's architectures, our recipe": label, "paper": paper}
            rows.append(row | dict(zip(keys, found, strict=True)))
    return rows


def decoders(records):
    rows = []
    for name, record in records.items():
        if record.config.model in VARIANTS:
            f1 = {decoder: record.metrics[decoder]["f1"] for decoder in DECODERS}
            invalid = {"argmax invalid (%)": record.metrics["argmax"]["invalid_spans"]}
            rows.append({"flagfile": name, "recipe": recipe(record), **f1, **invalid})
    return rows


TABLES = {
    table.__name__: table for table in (readers, papers, runs, costs, first_gold, claims, decoders)
}


def with_tables(page, records):
    def table(found):
        rows = TABLES[found[2]](records)
        tables = rows if found[2] == "costs" else [rows]
        return found[1] + "".join(f"\n{format_table(t, 'markdown')}\n" for t in tables) + "\n"

    return re.sub(r"(<!-- table: (\w+) -->\n).*?(?=<!-- end -->)", table, page, flags=re.S)


if __name__ == "__main__":
    records = read_records()
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8"), records), "utf-8")
