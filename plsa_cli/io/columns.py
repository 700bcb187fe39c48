"""Decide whether a table holds documents or a log, and which column plays which role."""

import re
import statistics

from plsa_cli.errors import PlsaError, UsageError, listed, logger, quoted
from plsa_cli.io.source import ReadContext, is_number
from plsa_cli.io.table import Roles, Table, likeliest, simplified
from plsa_cli.io.times import look_like_times
from plsa_cli.options import LOG_COLUMNS, TEXT_COLUMNS, subset
from plsa_cli.text.tokenizer import has_han

# From these ranks on, a name such as "session" or "description" does not show what a table holds.
_FIRST_GENERIC_RANK = {"user": 4, "item": 6, "text": 3}
_NEVER_A_WEIGHT = re.compile("price|cost|amount|total|revenue|id$|no$|code$|year|age$|zip")


class ColumnChooser:
    """Gives roles to columns: first as the options say, then by the header's names, then by position."""

    def __init__(self, table: Table, context: ReadContext) -> None:
        self._table, self._context = table, _with_default_numbers(context, table)
        self._roles: Roles = {}
        # Roles that the user turned off with "none".
        self._turned_off: set[str] = set()

    def kind(self) -> str:
        """Either "text" or "log"."""
        options = self._context.options
        as_text = options.any_of(TEXT_COLUMNS) or options.format == "mallet"
        as_log = self._context.asks_for_log()
        if as_text and as_log:
            raise UsageError("some options are for documents, some for a user-item log; give one kind only")
        if as_text or as_log:
            return "text" if as_text else "log"
        if self._context.kind in ("text", "log"):
            return self._context.kind
        header = self._table.header
        if (kind := self._kind_by_cells() if header is None else self._kind_by_names(header)) is None:
            remedy = "name the text with --text-column, or the pair with --user-column and --item-column"
            raise self._unclear("it could hold documents or a user-item log", remedy)
        return kind

    def for_text(self) -> Roles:
        """The columns of the text and, where there are such, of the title and the id."""
        self._take_given(TEXT_COLUMNS)
        if self._table.header is None:
            self._take("text", self._table.width - 1)
            if self._table.width > 1 and (self._table.width == 3 or self._is_unique(0)):
                self._take("id", 0)
        else:
            self._take_named("text", "title", "id")
            self._take_only("text", [c for c in self._free() if self._is_prose(c)])
            if "text" not in self._roles and "title" in self._roles:
                self._roles["text"] = self._roles.pop("title")
            ids = [c for c in self._free() if re.search(r"(?:[\W_]id|I[dD])$", self._table.header[c])]
            self._take_only("id", [column for column in ids if self._is_unique(column)])
        if "text" not in self._roles:
            raise self._unclear("no column is plainly the text", "name it with --text-column")
        return self._roles

    def for_log(self, *, pairs_only: bool = False) -> Roles:
        """The columns of the user and the item and, unless `pairs_only`, of the weight, time and label."""
        self._take_given(LOG_COLUMNS[:2] if pairs_only else LOG_COLUMNS)
        if self._table.header is None:
            self._take("user", 0)
            self._take("item", 1)
        else:
            self._take_named("user", "item")
        if missing := [role for role in ("user", "item") if role not in self._roles]:
            options = " and ".join(f"--{role}-column" for role in missing)
            raise self._unclear(f"no column is plainly the {' or the '.join(missing)}", f"give {options}")
        if not pairs_only:
            self._take_values()
        return self._roles

    def described(self) -> str:
        header = self._table.header
        roles = sorted(self._roles.items(), key=lambda pair: pair[1])
        if header is None:
            return "no header; " + ", ".join(f"{role} in column {column + 1}" for role, column in roles)
        return ", ".join(f"{role} {quoted(header[column])}" for role, column in roles)

    def _kind_by_names(self, header: list[str]) -> str | None:
        found = {role: likeliest(role, header, set()) for role in _FIRST_GENERIC_RANK}
        plain = {role for role, (rank, _) in found.items() if rank < _FIRST_GENERIC_RANK[role]}
        paired = bool(found["user"][1] and found["item"][1])
        if "text" in plain:
            return None if plain >= {"user", "item"} else "text"
        if paired and plain & {"user", "item"}:
            return "log"
        prose = any(map(self._is_prose, range(len(header))))
        return "text" if found["text"][1] or (prose and not paired) else "log" if plain or paired else None

    def _kind_by_cells(self) -> str | None:
        table, last = self._table, self._table.width - 1
        if last == 0 or (last == 2 and self._is_prose(2)):
            return "text"
        distinct = self._is_unique(0) and self._is_unique(last)
        if self._is_prose(last):
            return "text" if last == 1 and distinct else None
        if distinct and (self._is_prose(0) or (last == 1 and self._is_prose(1, n_words=1.5))):
            return None
        # MALLET's three columns, however short the texts.
        worded = last == 2 and distinct and not self._is_numeric(2) and not self._is_time(2)
        return "text" if worded and table.separator == "\t" else "log"

    def _take_values(self) -> None:
        table = self._table
        if table.header is not None:
            self._take_named("time", "label", "weight")
        elif table.width > 4 and not self._context.options.any_of(LOG_COLUMNS):
            remedy = "give --user-column, --item-column and --weight-column"
            raise self._unclear("a log has at most 4", remedy)
        elif table.width <= 4 and {self._roles["user"], self._roles["item"]} == {0, 1}:
            for column in self._free():
                self._take("time" if self._is_time(column) or column == 3 else "weight", column)
        if "weight" in self._roles:
            cells = table.cells(column := self._roles["weight"])
            if cells and not re.search("[0-9]", "".join(cells)):
                remedy = "pass --weight-column none or another column"
                raise self._unclear(f"column {column + 1} holds no numbers", remedy)
        elif self._context.values.are_explicit:
            raise self._unclear("no column is plainly the rating", "name it with --weight-column")
        elif self._is_open("weight"):
            self._mention_unused_numbers()

    def _mention_unused_numbers(self) -> None:
        names = self._table.header or [str(column + 1) for column in range(self._table.width)]
        numeric = [names[c] for c in self._free() if self._is_numeric(c) and not self._is_time(c)]
        if unused := [name for name in numeric if not _NEVER_A_WEIGHT.search(simplified(name))]:
            logger.warning(f"every row counts 1; if {listed(unused)} is a weight, pass --weight-column")

    def _take_given(self, options: tuple[str, ...]) -> None:
        header = self._table.header or []
        names = list(map(simplified, header))
        for option in options:
            role, given = option.removesuffix("_column"), getattr(self._context.options, option)
            name = getattr(self._context.defaults, option) if given is None else given
            if name is None:
                continue
            if name in header or simplified(name) in names:
                self._roles[role] = header.index(name) if name in header else names.index(simplified(name))
            elif name.lower() == "none":
                self._turned_off.add(role)
            elif given and name.isascii() and name.isdigit() and 1 <= int(name[:9]) <= self._table.width:
                self._roles[role] = int(name[:9]) - 1
            elif given is not None:
                remedy = f"give --{role}-column a name or a number from 1"
                raise self._unclear(f"none is {quoted(name)}", remedy)
        if len(set(self._roles.values())) < len(self._roles):
            raise UsageError("two options name the same column; give each its own")

    def _take_named(self, *roles: str) -> None:
        for role in filter(self._is_open, roles):
            header = self._table.header or []
            found = likeliest(role, header, set(self._roles.values()))[1]
            if len(found) > 1 and role in ("user", "item", "weight", "text"):
                names = " or ".join(quoted(header[column]) for column in found)
                raise self._unclear(f"the {role} could be {names}", f"choose with --{role}-column")
            self._take_only(role, found[:1])

    def _take_only(self, role: str, columns: list[int]) -> None:
        if len(columns) == 1:
            self._take(role, columns[0])

    def _take(self, role: str, column: int) -> None:
        if self._is_open(role) and column in self._free():
            self._roles[role] = column

    def _is_open(self, role: str) -> bool:
        """Whether `role` still needs a column."""
        return role not in self._roles and role not in self._turned_off

    def _free(self) -> list[int]:
        return [column for column in range(self._table.width) if column not in self._roles.values()]

    def _is_unique(self, column: int) -> bool:
        cells = self._table.cells(column)
        return len(set(cells)) >= 0.9 * len(cells)

    def _is_numeric(self, column: int) -> bool:
        cells = self._table.cells(column)[:100]
        return 2 * sum(map(is_number, cells)) > len(cells)

    def _is_time(self, column: int) -> bool:
        return look_like_times(self._table.cells(column)[:100])

    def _is_prose(self, column: int, n_words: float = 2.5) -> bool:
        cells = [cell[:200] for cell in self._table.cells(column)[:100]]
        words = [len(cell) / 2 if has_han(cell) else len(cell.split()) for cell in cells]
        return bool(words) and statistics.mean(words) >= n_words and not self._is_time(column)

    def _unclear(self, cause: str, remedy: str) -> PlsaError:
        header, width = self._table.header, self._table.width
        columns = f"no header and {width} columns" if header is None else f"the columns {listed(header)}"
        return PlsaError(f"{self._context.path}: the file has {columns}, and {cause}; {remedy}")


def _with_default_numbers(context: ReadContext, table: Table) -> ReadContext:
    """Give a table with no header the column numbers that the model's corpus was read with, if they fit."""
    options, valid = (*TEXT_COLUMNS, *LOG_COLUMNS), ["none", *map(str, range(1, table.width + 1))]
    earlier = subset(context.defaults.given(), options)
    if table.header or context.options.any_of(options) or not all(name in valid for name in earlier.values()):
        return context
    return context._replace(options=context.options._replace(**earlier))
