"""Answers from files: `formats` reads them, `passages` cuts, `index` finds and `asking` reads."""

from qa_zoo.documents.answers import DocumentAnswer, FoundPassage
from qa_zoo.documents.asking import Documents

__all__ = ["DocumentAnswer", "Documents", "FoundPassage"]
