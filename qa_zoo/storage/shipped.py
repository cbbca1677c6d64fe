"""The readers that come with the package, as `pretrained:NAME`."""

from pathlib import Path

from qa_zoo.errors import InputError

PRETRAINED = "pretrained"  # alone, it is the first release's reader for good
DEFAULT = "pretrained:ensemble"
READERS = {
    "ensemble": "The default and the most accurate reader: bidaf_plus and minilm together",
    "cascade": "The ensemble, but bidaf_plus answers alone when it is sure",
    "minilm": "The transformer alone, which ignores letter case and can be fine-tuned",
    "bidaf_plus": "The smallest and fastest reader; plain `pretrained` names it too",
}


def names_shipped(source: str | Path) -> bool:
    return isinstance(source, str) and source.partition(":")[0] == PRETRAINED


def shipped_folder(source: str) -> Path:
    """Inside the package when installed from a wheel, and under checkpoints/ in a checkout."""
    name = "bidaf_plus" if source == PRETRAINED else source.partition(":")[2]
    if name not in READERS:
        known = ", ".join(f"{PRETRAINED}:{reader}" for reader in READERS)
        raise InputError(f"there is no reader {source}; expected one of {known}")
    root = Path(__file__).parents[1] / PRETRAINED
    if not root.exists():
        root = root.parents[1] / "checkpoints" / PRETRAINED
    return root / name
