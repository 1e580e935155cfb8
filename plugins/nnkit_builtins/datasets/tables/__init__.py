"""Tables as a data set. pandas is slow to import, so the other modules here load on first use."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from nnkit import Data, Dataset, Flag, Schema
from nnkit_builtins.datasets import recipes
from nnkit_builtins.datasets.flags import Handwriting, ImageShape, Task

Text: TypeAlias = str | None


def _columns(purpose: str) -> Flag:
    return Flag(f"Columns to {purpose}.", "COLUMNS", "fixed", many=True)


class TableReader(Dataset):
    """CSV and similar text (also gzipped), .xlsx workbooks, and DataFrames.

    A reader of another kind of table extends it, and defines `recognises` and `frame`.
    """

    fallback = inherits_options = True

    def __init__(
        self,
        target: Annotated[
            Text,
            Flag("What to predict: names, positions, first, last or inputs.", "COLUMNS", "run"),
        ] = None,
        task: Task = None,
        missing: Annotated[
            Text, Flag("Further spellings of a missing value, such as -200.", "CODES", many=True)
        ] = None,
        drop: Annotated[Text, _columns("leave out")] = None,
        only: Annotated[Text, _columns("use as inputs, and no others")] = None,
        numbers: Annotated[Text, _columns("use as numbers")] = None,
        categories: Annotated[
            Text, _columns("use as categories or, the target, as classes")
        ] = None,
        dates: Annotated[Text, _columns("use as dates")] = None,
        date_order: Annotated[
            Literal["dmy", "mdy"] | None,
            Flag("How 01/02/2024 is meant: dmy or mdy.", "ORDER", "run"),
        ] = None,
        id: Annotated[
            Text, Flag("The column that names rows in predictions, or none.", "COLUMN", "fixed")
        ] = None,
        group: Annotated[
            Text, Flag("Rows alike in this column stay on one side of a split.", "COLUMNS", "model")
        ] = None,
        time: Annotated[
            Text, Flag("Test on the latest rows, by this column.", "COLUMNS", "model")
        ] = None,
        image_shape: ImageShape = None,
        handwriting: Handwriting = None,
        separator: Annotated[
            Text, Flag("Between cells: a mark, tab or space.", "TEXT", "run")
        ] = None,
        decimal: Annotated[
            Literal[".", ","] | None, Flag("The decimal mark: . or ,", "MARK", "run")
        ] = None,
        encoding: Annotated[Text, Flag("The text encoding, such as cp1252.", "NAME", "run")] = None,
        has_header: Annotated[
            bool | None, Flag("Whether the table starts with column names.", scope="run")
        ] = None,
        skip_rows: Annotated[
            int | None, Flag("Lines to skip above the table.", "N", "run", least=0)
        ] = None,
        sheet: Annotated[Text, Flag("The sheet of a workbook.", "NAME", "run")] = None,
    ) -> None:
        self.target, self.task, self.id, self.image_shape = target, task, id, image_shape
        self.missing, self.drop, self.date_order = _items(missing), _items(drop), date_order
        self.only = _items(only)
        self.kinds = {
            "number": _items(numbers),
            "category": _items(categories),
            "date": _items(dates),
        }
        self.separator, self.decimal, self.encoding = separator, decimal, encoding
        self.has_header, self.skip_rows, self.sheet = has_header, skip_rows, sheet
        self.handwriting, self.group, self.time = handwriting, _items(group), _items(time)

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

    def frame(self, source: Any) -> Any:
        """The source as a DataFrame, or as anything else that this reader takes."""
        return source

    def load(self, source: Any, like: Schema | None) -> Data:
        from nnkit_builtins.datasets.tables import matching, opening, planning

        table = opening.open_table(self.frame(source), self, like)
        if isinstance(source, Path):
            table.name = str(source)
        if like:
            data = matching.match(table, self, like)
            return recipes.finished(data) if like.any_target else data
        return recipes.finished(planning.plan(table, self), self.handwriting)


def _items(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]
