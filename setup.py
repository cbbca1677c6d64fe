"""Puts checkpoints/pretrained into the wheel as qa_zoo/pretrained. See also pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup

_PRETRAINED = Path("checkpoints/pretrained")
# Folders without code are declared as packages too, so that setuptools ships their files.
_READERS = {
    ".".join(["qa_zoo.pretrained", *folder.relative_to(_PRETRAINED).parts]): folder.as_posix()
    for folder in (_PRETRAINED, *_PRETRAINED.rglob("*"))
    if folder.is_dir()
}

setup(
    packages=[*find_packages(include=["qa_zoo*"]), "qa_zoo.sample", *_READERS],
    package_dir=_READERS,
    package_data={
        "": ["py.typed", "*.html", "*.css", "*.js", "*.json", "*.cc", "*.h"],
        **{name: ["*"] for name in ("qa_zoo.sample", *_READERS)},
    },
)
