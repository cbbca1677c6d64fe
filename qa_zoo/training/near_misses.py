"""Questions that only look answerable, made by rule from answerable ones, for `--near_misses`.

Most rules change a word that the question shares with its context to one that the context lacks,
so that the text no longer says. One removes the answer's sentence, where another resembles it.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from qa_zoo.data.examples import Example

_PAIRS = """
first/last earliest/latest oldest/newest largest/smallest larger/smaller highest/lowest
higher/lower longest/shortest most/least more/less maximum/minimum major/minor before/after
increase/decrease increased/decreased north/south east/west northern/southern eastern/western
public/private internal/external positive/negative male/female men/women upper/lower
summer/winter import/export imports/exports input/output win/lose won/lost began/ended
open/close opened/closed arrive/depart buy/sell send/receive
"""
_OPPOSITES = dict(pair.split("/") for pair in _PAIRS.split())
_OPPOSITES |= {other: word for word, other in _OPPOSITES.items()}
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:e|es|s|ed|ing)$")
_NEGATION = re.compile(r"\b(?:no|not|never|none|nor|without|except|cannot)\b|n['\u2019]t\b", re.I)
_SUBJECT_AND_VERB = re.compile(r"^(?:Who|What|Which)(?: \w+){0,3}? (?:is|are|was|were|can|has) ")
_SENTENCE_END = re.compile(r"\n+|(?<=[a-z0-9)]{2}[.?!]) +(?=[A-Z])")  # or a line's end
_LEAST_SHARED = 0.5  # of a question's longer words, in a sentence that resembles the answer's
_PASSIVE = re.compile(r"(?:\w+ed|known|found|made|held|seen)\b")


def near_misses(examples: Sequence[Example], share: float, seed: int) -> list[Example]:
    """Make an unanswerable question of `share` of the answerable ones, where a rule fits them."""
    answerable = [example for example in examples if example.answers]
    if not (wanted := round(share * len(answerable))):
        return []
    rng = random.Random(seed)
    # By article, since a name from elsewhere would be no near miss.
    names: defaultdict[str, list[str]] = defaultdict(list)
    for example in answerable:
        names[example.article] += [name[0] for name in _names(example.question)]
    found: list[Example] = []
    for example in rng.sample(answerable, len(answerable)):
        questions = _changed(example, names[example.article], rng)
        missed = [replace(example, question=question) for question in questions]
        if context := _without_answer(example):
            missed.append(replace(example, context=context))
        if missed:
            found.append(replace(rng.choice(missed), id=f"{example.id}:near-miss", answers=()))
        if len(found) == wanted:
            break
    return found


def _names(question: str) -> Iterator[re.Match[str]]:
    """Find the runs of capitalized words after the first word."""
    return re.finditer(r"(?<= )[A-Z][a-z]+(?: [A-Z][a-z]+)*\b(?!\.)", question)


def _stems(text: str) -> set[str]:
    """Return the words without their endings, so that "open" is found in "The shop opens"."""
    return {_ENDING.sub("", word) for word in _WORD.findall(text.lower())}


def _long_stems(text: str) -> set[str]:
    """Return the stems of more than three characters, which leaves out most function words."""
    return {stem for stem in _stems(text) if len(stem) > 3}


def _without_answer(example: Example) -> str | None:
    """Return the context less the answer's sentence, if another has many of the question's words.

    "The probation period is three months" is then left for a question about the notice period.
    """
    assert example.answers
    context, gold = example.context, example.answers[0]
    if gold.start is None:
        return None
    starts = [0, *(found.end() for found in _SENTENCE_END.finditer(context)), len(context)]
    first = max(start for start in starts if start <= gold.start)
    last = min(start for start in starts if start >= gold.start + len(gold.text))
    rest = (context[:first] + context[last:]).rstrip()
    asked = _long_stems(example.question) - _stems("what when where which")
    # A part of the answer, such as a surname, would still answer.
    if gold.text.lower() in rest.lower() or (_long_stems(gold.text) - asked) & _stems(rest):
        return None
    shared = max(len(asked & _stems(sentence)) for sentence in _SENTENCE_END.split(rest))
    return rest if shared >= max(2, _LEAST_SHARED * len(asked)) else None


def _changed(example: Example, names: Sequence[str], rng: random.Random) -> Iterator[str]:
    question, context = example.question, example.context
    written = _stems(context)

    def swapped(word: re.Match[str], other: str) -> Iterator[str]:
        if written.issuperset(_stems(word[0])) and written.isdisjoint(_stems(other)):
            yield question[: word.start()] + other + question[word.end() :]

    for word in _WORD.finditer(question):
        if word[0].isdecimal() and len(word[0]) < 10:
            yield from swapped(word, str(abs(int(word[0]) + rng.choice([-9, -4, -2, 3, 7]))))
        elif word[0] in _OPPOSITES:
            yield from swapped(word, _OPPOSITES[word[0]])
    if own := list(_names(question)):
        yield from swapped(rng.choice(own), rng.choice(names))
    verb = _SUBJECT_AND_VERB.match(question)
    if verb and _PASSIVE.match(question, verb.end()) and not _NEGATION.search(question + context):
        yield f"{verb[0]}not {question[verb.end() :]}"
