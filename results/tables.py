"""Rewrites the tables in README.md, docs/results.md and the model card from the records beside
this file.

A table goes between the lines `<!-- table: NAME -->` and `<!-- end -->`.
Plain `F1` is always the `joint` decoder's, as in training, `evaluate` and `compare`.
"""

import re
import statistics
from pathlib import Path

import card_tables

from qa_zoo.config.presets import DECODERS, PRESETS, preset_of
from qa_zoo.config.settings import differences, settings_in
from qa_zoo.report import bootstrap
from qa_zoo.report.results import has_paper_recipe
from qa_zoo.report.tables import format_table
from qa_zoo.storage.records import RECORD_FILE, Record
from qa_zoo.storage.runs import Run
from qa_zoo.storage.sources import shipped_names

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "docs" / "pretrained.md")
VARIANTS = [name for name, preset in PRESETS.items() if preset.paper in ("Clary", "Dong and Li")]
TRAINING_QUESTIONS = 87_599
TRADE_WORDS = r"\(R\)| Processor @"  # left out of a CPU's name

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
STUDIES = {  # Dong and Li's findings, in their section 4.3
    "studies/sgd_0.1": "No better than Adam",
    "studies/sgd_0.5": "No better than Adam; the best rate, with 61.555 F1",
    "studies/sgd_0.8": "No better than Adam",
    "studies/dropout_0.2": "No better than 0.15, with 61.3 F1",
    "studies/truncated": "About 5 F1 worse",
}
DIFFERENCE = "f1_difference", "f1_difference_low", "f1_difference_high", "p_value"


def read_records():
    """Return the records by the name of their flagfile, such as `tuned/bidaf`."""
    results = ROOT / "results"
    folders = sorted(path.parent for path in results.rglob(RECORD_FILE))
    records = {folder.relative_to(results).as_posix(): Record.open(folder) for folder in folders}
    return dict(sorted(records.items(), key=lambda item: list(PRESETS).index(item[1].config.model)))


def epochs(record):
    return round(record.progress.examples / TRAINING_QUESTIONS)


def f1_of(record, measure):
    return bootstrap.means(record.articles[measure])[1]


def difference(record, other, measure):
    found = bootstrap.difference(record.articles[measure], other.articles[measure])
    return dict(zip(DIFFERENCE, found, strict=True))


def main_runs(records):
    """Return the runs of the papers' models, without the studies, seeds and shipped weights."""
    apart = "studies/", "seeds/", "recipes/"
    return {
        name: record
        for name, record in records.items()
        if record.config.model in VARIANTS and not name.startswith(apart)
    }


def as_its_paper_scores(record):
    """Return a record's F1 by its paper's measure, the paper's F1, and the name of that measure."""
    preset = PRESETS[record.config.model]
    if not preset.published:
        paper_f1 = max(CLARY_F1[record.config.model].values())
        return f1_of(record, "first_gold"), paper_f1, f"{preset.decoder}, first gold answer"
    remark = "; the paper used the test set" if preset.published.measure == "test" else ""
    return f1_of(record, preset.decoder), preset.published.f1, preset.decoder + remark


def zoo(records):
    """Return a row for each paper's model that ships with weights."""
    rows = []
    for name, record in records.items():
        if name.startswith("recipes/"):
            model = record.config.model
            ours, theirs, _ = as_its_paper_scores(record)
            score = Run.open(f"pretrained:{model}").dev_score()
            rows.append(
                {
                    "pretrained:": model,
                    "epochs": epochs(record),
                    "exact_match": score.exact_match,
                    "f1": score.f1,
                    "F1 before int8": f1_of(record, "joint"),
                    "as the paper scores": ours,
                    "paper_f1": theirs,
                }
            )
    return rows


def shipped(records):
    """Return the README's row for every model with weights."""
    rows, timed = [], card_tables.timed()
    for name in dict.fromkeys([*PRESETS, *shipped_names()]):
        if name in shipped_names():
            run, preset = Run.open(f"pretrained:{name}"), preset_of(name)
            rows.append(
                {
                    "pretrained:": name,
                    "paper": preset.paper or None,
                    "paper_f1": preset.published and preset.published.f1,
                    "f1": run.dev_score().f1,
                    "parameters": run.progress().parameters,
                    "speed": f"{timed[name]['to DistilBERT int8']:.1f}x" if name in timed else None,
                }
            )
    return rows


def against_its_paper(name, record):
    ours, paper_f1, label = as_its_paper_scores(record)
    return {
        "flagfile": name,
        "epochs": epochs(record),
        "f1": f1_of(record, "joint"),
        "as the paper scores": ours,
        "paper_f1": paper_f1,
        "paper's measure": label,
    }


def papers(records):
    return [against_its_paper(f"tuned/{model}", records[f"tuned/{model}"]) for model in VARIANTS]


def runs(records):
    """Return a row for each run that has its paper's own recipe."""
    return [
        against_its_paper(name, record)
        for name, record in main_runs(records).items()
        if has_paper_recipe(record.config)
    ]


def costs(records):
    """Return a table for each machine, as minutes don't compare between them."""
    tables = {}
    for name, record in main_runs(records).items():
        hardware = re.sub(TRADE_WORDS, "", ", then ".join(record.progress.hardware))
        minutes = round(record.progress.seconds / 60)
        row = {hardware: name, "training_minutes": minutes}
        tables.setdefault(hardware, []).append(row)
    return list(tables.values())


def seeds(records):
    names = ["tuned/bidaf", *(name for name in records if name.startswith("seeds/bidaf_"))]
    rows = []
    for measure in ("joint", "argmax", "constrained", "first_gold"):
        found = [f1_of(records[name], measure) for name in names]
        rows.append(
            {
                "tuned/bidaf, by": measure.replace("_", " "),
                "each seed": ", ".join(f"{f1:.2f}" for f1 in found),
                "f1_mean": statistics.mean(found),
                "f1_sd": statistics.stdev(found),
            }
        )
    return rows


def claims(records):
    pairs = [
        (f"{claim} (first gold answer)", a, b, CLARY_F1[a][steps] - f1, "first_gold")
        for claim, a, b in CLARY
        for steps, f1 in CLARY_F1[b].items()
    ] + [
        (claim, a, b, PRESETS[a].published.f1 - PRESETS[b].published.f1, PRESETS[a].decoder)
        for claim, a, b in DONG_AND_LI
    ]
    # Two runs differ by √2 of one's SD: the widest, as a few seeds may tie by one measure.
    luck = 2**0.5 * max(row["f1_sd"] for row in seeds(records))
    own, rows = [*settings_in("model"), "precision"], []
    for claim, a, b, paper, measure in pairs:
        record, other = records[f"tuned/{a}"], records[f"tuned/{b}"]
        row = {"claim": claim, "paper": paper, **difference(record, other, measure)}
        row["same recipe"] = not differences(record.config, other.config, own)
        row["times the seed's luck"] = abs(row["f1_difference"]) / luck
        rows.append(row)
    return rows


def studies(records):
    """Set each study against Adam's run, by Dong and Li's decoder."""
    adam, rows = records["studies/adam"], []
    for name in ("studies/adam", *STUDIES):
        record, gap, verdict = records[name], dict.fromkeys(DIFFERENCE), None
        if record is not adam:
            gap = difference(record, adam, adam.paper_decoder)
            side = "Ahead" if gap["f1_difference"] > 0 else "Behind"
            unclear = gap["f1_difference_low"] <= 0 <= gap["f1_difference_high"]
            verdict = f"{'No clear gap' if unclear else side} after {epochs(record)} epochs"
        row = {"flagfile": name, "paper's finding": STUDIES.get(name)}
        row[adam.paper_decoder] = f1_of(record, adam.paper_decoder)
        rows.append(row | gap | {"verdict": verdict})
    return rows


def decoders(records):
    rows = []
    for name in ("tuned/bidaf", "tuned/coattention_lstm2", "tuned/baseline"):
        metrics = records[name].metrics
        f1 = {decoder: metrics[decoder]["f1"] for decoder in DECODERS}
        invalid = {"argmax invalid (%)": metrics["argmax"]["invalid_spans"]}
        rows.append({"flagfile": name, **f1, **invalid})
    return rows


TABLES = {
    table.__name__: table
    for table in (shipped, zoo, papers, runs, costs, seeds, claims, studies, decoders)
}


def with_tables(page, records):
    def table(found):
        name = found[2]
        rows = TABLES[name](records) if name in TABLES else card_tables.TABLES[name]()
        tables = rows if name == "costs" else [rows]
        return found[1] + "".join(f"\n{format_table(t, 'markdown')}\n" for t in tables) + "\n"

    return re.sub(r"(<!-- table: (\w+) -->\n).*?(?=<!-- end -->)", table, page, flags=re.S)


if __name__ == "__main__":
    records = read_records()
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8"), records), "utf-8")
