"""The docs' examples and tables against the code."""

import re
import shutil

from helpers import ROOT, finish, start, tiny_flags

from qa_zoo import Config
from qa_zoo.cli import COMMANDS
from qa_zoo.config.presets import PRESETS
from qa_zoo.config.settings import SETTINGS, settings_in
from qa_zoo.storage.tensors import read_arrays

DOCS = ROOT / "docs"


def test_the_example_layer_trains(tmp_path):
    shutil.copytree(ROOT / "qa_zoo", tmp_path / "qa_zoo")
    page = (DOCS / "extending.md").read_text()
    for name, language, code in re.findall(
        r"^`(\S+)`:$|^```(python|diff)\n(.*?)```", page, re.M | re.S
    ):
        if name:
            path = tmp_path / name
        elif language == "python":
            path.write_text(code)
        else:
            lines = code.splitlines(keepends=True)
            old, new = ("".join(x[1:] for x in lines if x[0] != sign) for sign in "+-")
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
    flags = tiny_flags(tmp_path / "run", model="baseline", attention="cosine", max_steps=5)
    finish(start("train", *flags, prelude=f"sys.path.insert(0, {str(tmp_path)!r})"))
    assert (
        read_arrays(tmp_path / "run" / "weights-final.safetensors")[0]["attention/sharpness"] != 5
    )


def test_flags_page_lists_every_flag():
    page = (DOCS / "flags.md").read_text()
    for name in SETTINGS.keys() - settings_in("derived"):
        assert re.search(rf"`--{name}[`=]", page), name
    for command in COMMANDS:
        assert f"qa-zoo {command}" in page


def test_models_page_describes_the_presets():
    page = (DOCS / "models.md").read_text()
    for name in PRESETS:
        c = Config(name)
        row = f"| {c.cell} | {c.layers} | {c.attention} | {c.self_attention} | {c.output_layer} |"
        assert re.search(rf"^\| `{name}` \|[^|]*{re.escape(row)}$", page, re.M), name


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
