"""Parquet files of flat rows, as the Hugging Face hub serves them."""

from collections.abc import Iterator

from qa_zoo.data.formats.fields import ROW_FIELDS, as_record, field_name
from qa_zoo.data.formats.squad import Record
from qa_zoo.errors import InputError
from qa_zoo.system import limits
from qa_zoo.system.files import too_large

MAGIC = b"PAR1"


def parquet_records(content: bytes) -> Iterator[Record]:
    """One record for each row."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError("reading Parquet needs pyarrow: pip install pyarrow") from None

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > limits.MAX_FILE_BYTES:
            raise too_large(limits.MAX_FILE_BYTES)
        columns = [name for name in file.schema_arrow.names if field_name(name) in ROW_FIELDS]
        if not columns:
            raise InputError("found no column for context and question")

        # The stated size counts a repeated context once, so the decoded size is checked too.
        number = size = 0
        for batch in file.iter_batches(batch_size=64, columns=columns, use_threads=False):
            size += batch.nbytes
            if size > limits.MAX_FILE_BYTES:
                raise too_large(limits.MAX_FILE_BYTES)
            for row in batch.to_pylist():
                number += 1
                yield Record(f"row {number}", as_record(row, "a row"))
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"the Parquet file is damaged or incomplete ({cause})") from None
