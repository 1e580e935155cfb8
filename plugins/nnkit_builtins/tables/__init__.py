"""Tables as a data set. pandas is slow to import, so the other modules here load on first use."""

from pathlib import Path
from typing import Any, Literal

from nnkit import Data, Dataset, Schema


class TableReader(Dataset):
    """CSV and similar text (also gzipped), .xlsx workbooks, and DataFrames."""

    fallback = True

    def __init__(
        self,
        target: str | None = None,
        task: str | None = None,
        missing: str | None = None,
        drop: str | None = None,
        numbers: str | None = None,
        categories: str | None = None,
        dates: str | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        id: str | None = None,
        image_shape: str | None = None,
        separator: str | None = None,
        decimal: Literal[".", ","] | None = None,
        encoding: str | None = None,
        has_header: bool | None = None,
        skip_rows: int | None = None,
        sheet: str | None = None,
    ) -> None:
        self.target, self.task, self.id, self.image_shape = target, task, id, image_shape
        self.missing, self.drop, self.date_order = _items(missing), _items(drop), date_order
        self.kinds = {
            "number": _items(numbers),
            "category": _items(categories),
            "date": _items(dates),
        }
        self.separator, self.decimal, self.encoding = separator, decimal, encoding
        self.has_header, self.skip_rows, self.sheet = has_header, skip_rows, sheet

    @classmethod
    def recognises(cls, source: Any) -> bool:
        if isinstance(source, Path):
            return not source.is_dir()
        frame = source[0] if isinstance(source, tuple) and len(source) == 2 else source
        return (
            hasattr(frame, "columns")
            or hasattr(frame, "to_frame")
            or isinstance(source, list | dict)
        )

    def load(self, source: Any, like: Schema | None) -> Data:
        from nnkit_builtins.tables import matching, opening, planning

        table = opening.open_table(source, self, like)
        return matching.match(table, self, like) if like else planning.plan(table, self)


def _items(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]
