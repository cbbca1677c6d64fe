"""The ways in which a record gives its answers, or says that it has none."""

from collections.abc import Mapping
from typing import Any

from qa_zoo.data.examples import Gold
from qa_zoo.data.formats.fields import (
    as_flag,
    as_list,
    as_offset,
    as_record,
    as_text,
    is_missing,
    unexpected,
    without_decimals,
)
from qa_zoo.data.formats.labels import Located, locate
from qa_zoo.errors import InputError


def read_answers(fields: Mapping[str, Any], context: str) -> list[Located] | None:
    """A record's answers: an empty list if it is unanswerable, None if it is unlabelled."""
    impossible = as_flag(fields.get("is_impossible"), "is_impossible")
    given = _given(fields)
    if fields.get("detected_answers"):
        answers = _mrqa(fields["detected_answers"], given or [], context)
    else:
        answers = _locate_all(given or [], context)

    if answers and impossible:
        raise InputError("is_impossible is true, yet there is an answer; expected one or the other")
    if answers or impossible:
        return answers
    # No answers means "unanswerable" only if the file lists them and does not say otherwise.
    return None if given is None or impossible is False else []


def _given(fields: Mapping[str, Any]) -> list[tuple[Any, Any]] | None:
    """Each answer's text and offset as they are written, or None if the record has no label."""
    answers = fields.get("answers")
    if is_missing(answers):
        answers = fields.get("answer")
    if is_missing(answers):
        return None
    if isinstance(answers, dict):  # Hugging Face: {"text": [...], "answer_start": [...]}
        return _pairs(answers)
    if isinstance(answers, list) and any(isinstance(answer, dict) for answer in answers):  # SQuAD
        return [pair for answer in answers for pair in _pairs(answer)]
    return _pairs({"text": answers, "answer_start": fields.get("answer_start")})


def _pairs(value: Any) -> list[tuple[Any, Any]]:
    answer = as_record(value, "an answer")
    if "text" not in answer:
        raise unexpected("an answer", value, "an object with text and answer_start")
    texts, offsets = answer["text"], answer.get("answer_start")
    if not isinstance(texts, list):
        texts = [texts]
    if is_missing(offsets) or offsets == []:
        offsets = [None] * len(texts)
    elif not isinstance(offsets, list):
        offsets = [offsets]
    if texts and len(texts) != len(offsets):
        raise InputError(
            f"the answers have {len(texts)} text and {len(offsets)} answer_start values; "
            "expected as many of each"
        )
    return list(zip(texts, offsets, strict=False))


def _locate_all(given: list[tuple[Any, Any]], context: str) -> list[Located]:
    answers = []
    for value, offset in given:
        text = as_text(value, "answer")
        if not text.strip():  # how several tools write "no answer"
            continue
        whole = without_decimals(text)  # a column of years saved as 1990.0
        if whole != text and text not in context and whole in context:
            text = whole
        answers.append(locate(context, text, as_offset(offset, text, context)))
    return answers


def _mrqa(detected: Any, accepted: list[tuple[Any, Any]], context: str) -> list[Located]:
    """The detected answers at their first spans, then the other answers that scoring accepts."""
    given = []
    for value in as_list(detected, "detected_answers"):
        answer = as_record(value, "a detected answer")
        text = as_text(answer.get("text"), "answer")
        match answer.get("char_spans"):
            case [[first, _], *_]:
                start = as_offset(first, text, context)
                spanned = "" if start is None else context[start : start + len(text)]
                # Answers were detected regardless of case.
                given.append((spanned if spanned.lower() == text.lower() else text, start))
            case spans:
                raise unexpected("char_spans", spans, "a list of [first, last] positions")
    answers = _locate_all(given, context)

    # These aliases need not be in the context, so an absent one is no fault of the file.
    seen = {answer.gold.text for answer in answers}
    aliases: dict[str, Gold] = {gold.text: gold for gold, _ in _locate_all(accepted, context)}
    return answers + [Located(gold) for text, gold in aliases.items() if text not in seen]
