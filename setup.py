"""Puts checkpoints/pretrained into the wheel as qa_zoo/pretrained. See also pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["qa_zoo*"]), "qa_zoo.sample", "qa_zoo.pretrained"],
    package_dir={"qa_zoo.pretrained": "checkpoints/pretrained"},
    package_data={
        "qa_zoo": ["py.typed"],
        "qa_zoo.report": ["*.html"],
        "qa_zoo.serving": ["*.html", "*.css", "*.js", "*.json"],
        "qa_zoo.sample": ["*"],
        "qa_zoo.pretrained": ["*"],
    },
)
