"""From a token to its row, or rows, of the vector table."""

from collections.abc import Sequence

from qa_zoo.text.tokens import fold, lower

PADDING, UNKNOWN = 0, 1
RESERVED_ROWS = 2
MAX_PIECES = 4  # a word's vector is the mean of its first pieces
MAX_PIECE_CHARACTERS = 24
CONTINUATION = "##"


class Vocabulary:
    """The words or word pieces of a vector table. Entry i is row `RESERVED_ROWS + i`.

    `kind` is "words", "cased_pieces" or "folded_pieces".
    """

    def __init__(self, entries: Sequence[str], kind: str = "words") -> None:
        self.entries = list(entries)
        self.kind = kind
        self._rows = {entry: row for row, entry in enumerate(entries, RESERVED_ROWS)}

    def __len__(self) -> int:
        return RESERVED_ROWS + len(self.entries)

    @property
    def has_pieces(self) -> bool:
        return self.kind != "words"

    def word_id(self, token: str) -> int:
        """The token's row as written, else lower-cased, else without accents too."""
        rows = self._rows
        return rows.get(token) or rows.get(lower(token)) or rows.get(fold(token), UNKNOWN)

    def piece_ids(self, token: str, most: int = MAX_PIECES) -> list[int]:
        """WordPiece's greedy longest matches, cut or padded to `most`.

        Splitting ends at a character that no piece covers; unlike BERT, it keeps the pieces so far.
        """
        word = fold(token) if self.kind == "folded_pieces" else token
        ids: list[int] = []
        start = 0
        while len(ids) < most:
            prefix = CONTINUATION if start else ""
            for end in range(min(len(word), start + MAX_PIECE_CHARACTERS), start, -1):
                if row := self._rows.get(prefix + word[start:end]):
                    ids.append(row)
                    start = end
                    break
            else:
                break
        ids = ids or [UNKNOWN]
        return ids + [PADDING] * (most - len(ids))
