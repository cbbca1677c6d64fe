"""Answers from files: `formats` reads them, `passages` cuts, `index` finds and `asking` reads."""

from qa_zoo.documents.asking import DocumentAnswer, Documents

__all__ = ["DocumentAnswer", "Documents"]
