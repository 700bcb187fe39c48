"""Decide whether a table holds documents or a log, and which column plays which role.

There is one rule. A role goes to the column that an option names. Otherwise it goes to the best-named column
whose content fits it, or by position where there is no header. Where two readings remain, the run stops.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from plsa_cli.errors import PlsaError, UsageError, listed, logger, quoted
from plsa_cli.io.events import MOST_TYPES, is_event
from plsa_cli.io.formats.wide import is_term_matrix
from plsa_cli.io.layout import OPTIONAL_ROLES, Layout
from plsa_cli.io.names import FIRST_GENERIC, PLURALS, TERMS, rank_of, simplified
from plsa_cli.io.profile import SENTENCES, Column
from plsa_cli.io.remembered_columns import with_remembered_columns
from plsa_cli.io.source import ReadContext, Reading, UnclearError, basket_readings
from plsa_cli.io.table import LIST_SEPARATOR, Table
from plsa_cli.options import LOG_COLUMNS, TEXT_COLUMNS, subset

_NEVER_A_WEIGHT = re.compile("price|cost|amount|total|revenue|id$|no$|code$|year|age$|zip")
# Of two columns of prose with no telling names, one is the text if it has this many times more of it.
_DOMINANT = 5
# Fewer rows than this in the sample are all that the table has.
_PARTIAL_SAMPLE = 200


class ColumnChooser:
    def __init__(self, table: Table, context: ReadContext) -> None:
        self._table, self._context = table, with_remembered_columns(context, table)
        self._columns = [Column(table, i, name) for i, name in enumerate(table.names)]
        # The file's own columns, without those that its folders give.
        self._own = self._columns[: table.width - len(table.partitions)]
        self._roles: dict[str, Column] = {}
        # Roles that the user turned off with "none".
        self._turned_off: set[str] = set()

    def layout(self) -> Layout:
        if self._kind() == "text":
            self._choose_for_text()
            return self._chosen("text")
        self.pairs()
        self._choose_values()
        is_tidy = simplified(self._roles["item"].name) in TERMS and not self._context.values.are_explicit
        return self._chosen("counts" if is_tidy and self._context.options.format != "log" else "log")

    def like(self, first: Layout) -> Layout:
        """The layout of a further part of the corpus whose `first` part has been chosen for.

        A column that only this part has may play an optional role, so that renaming one loses nothing.
        """
        roles = first.roles_in(self._table, self._context.path)
        self._roles = {role: self._columns[index] for role, index in roles.items()}
        if self._table.header and first.table.header:
            self._take_new_columns(first)
        roles = {role: column.index for role, column in self._roles.items()}
        return first._replace(roles=roles, table=self._table, path=self._context.path)

    def _take_new_columns(self, first: Layout) -> None:
        """Give the optional roles that are still open to columns that the `first` part lacks."""
        known_names = set(map(simplified, first.table.names))
        new_columns = [column for column in self._free() if simplified(column.name) not in known_names]
        if not new_columns:
            return
        for role in OPTIONAL_ROLES[first.kind]:
            if self._is_open(role) and not self._was_turned_off(role):
                candidates = self._candidates(role)
                if role == "time" and role in first.roles:
                    candidates += [column for column in new_columns if column.is_date]
                self._take(role, [column for column in candidates if column in new_columns])

    def _was_turned_off(self, role: str) -> bool:
        """Whether the option for `role` is "none", now or when the model was trained."""
        option = f"{role}_column"
        asked = getattr(self._context.options, option, None) or getattr(self._context.defaults, option, None)
        return (asked or "").lower() == "none"

    def pairs(self) -> Layout:
        """Only the user and the item of a log."""
        self._take_given(LOG_COLUMNS)
        if self._table.header is None:
            unchosen = [
                (role, c) for role, c in zip(("user", "item"), self._own, strict=False) if self._is_open(role)
            ]
            if any(column.is_date for _, column in unchosen):
                raise self._unclear("one of the first two holds dates", self._log_readings())
            for role, column in unchosen:
                self._take(role, [column])
        else:
            self._take_named("user", "item")
        if missing := [role for role in ("user", "item") if role not in self._roles]:
            raise self._unclear(f"no column is plainly the {' or the '.join(missing)}", self._log_readings())
        return self._chosen("log", ("user", "item"))

    def _chosen(self, kind: str, only: Iterable[str] | None = None) -> Layout:
        roles = {role: column.index for role, column in subset(self._roles, only or self._roles).items()}
        has_events = (
            any(rank_of(column.name, "event") in (0, 1) for column in self._columns) or "event" in roles
        )
        unused = {role for role in ("weight", "event") if kind != "text" and not only and self._is_open(role)}
        separator = None if kind == "text" else self._item_separator()
        return Layout(kind, roles, self._table, self._context.path, unused, has_events, separator)

    def _kind(self) -> str:
        options = self._context.options
        as_text = options.any_of(TEXT_COLUMNS) or options.format == "mallet"
        as_log = self._context.asks_for_log()
        if as_text and as_log:
            raise UsageError("some options are for documents, some for a user-item log; give one kind only")
        if as_text or as_log:
            return "text" if as_text else "log"
        if is_term_matrix(self._table):
            readings: list[Reading] = [("counts, with a column for each word", {"format": "dtm"})]
            readings += [] if self._own[0].is_unique else self._log_readings()
            raise self._unclear("they could each be a word", readings)
        if self._context.kind in ("text", "log"):
            return self._context.kind
        if kind := self._kind_by_cells() if self._table.header is None else self._kind_by_names():
            return kind
        texts = [column for column in self._texts() if rank_of(column.name, "title") is None] or self._texts()
        readings = (
            self._text_readings(texts or self._own[-1:] * (self._table.header is None)) + self._log_readings()
        )
        raise self._unclear("it could hold documents or a user-item log", readings)

    def _kind_by_names(self) -> str | None:
        best = {role: next(iter(self._candidates(role)), None) for role in ("user", "item", "text")}
        plain = {role for role, column in best.items() if column and _is_plain(column, role)}
        if "text" in plain:
            return None if plain >= {"user", "item"} else "text"
        user, item = best["user"], best["item"]
        if user and item and simplified(item.name) in TERMS:
            return "log"
        if user and item and plain:
            # Sentences that are no item's description could be reviews, or the documents themselves.
            texts = [c for c in self._texts() if c.n_words >= SENTENCES and c.fill >= 0.5 and c.is_unique]
            texts = [
                c for c in texts if not self._describes(c, item) and (c is not item or "item" not in plain)
            ]
            if not texts:
                return "log"
            return "text" if "item" not in plain and item.is_unique and texts != [item] else None
        if best["text"] or (self._texts() and not (user and item and _rank(user, "user") < 7)):
            return "text"
        return "log" if plain or (user and item) else None

    def _kind_by_cells(self) -> str | None:
        first, last, width = self._own[0], self._own[-1], len(self._own)
        if width == 1 or (width == 3 and last.is_prose):
            return "text"
        distinct = first.is_unique and last.is_unique
        if last.is_prose:
            return "text" if width == 2 and distinct else None
        if distinct and (first.is_prose or (width == 2 and last.n_words >= 1.5)):
            return None
        # MALLET's three columns, however short the texts.
        worded = width == 3 and distinct and not last.is_numeric and not last.is_time
        return "text" if worded and self._table.separator == "\t" else "log"

    def _choose_for_text(self) -> None:
        self._take_given(TEXT_COLUMNS)
        if self._table.header is None:
            texts = [column for column in self._texts() if column.n_words >= SENTENCES and not column.repeats]
            if self._is_open("text") and texts and (texts[1:] or texts[0] is not self._own[-1]):
                raise self._unclear(
                    "the last is not the only one that could be the text", self._text_readings(texts)
                )
            self._take("text", self._own[-1:])
            self._take("id", [c for c in self._own[:1] if c.is_unique or len(self._own) == 3])
        else:
            self._take_named("title")
            if self._is_open("text"):
                self._take("text", self._main_text())
            if "text" not in self._roles and "title" in self._roles:
                self._roles["text"] = self._roles.pop("title")
            self._take_named("id")
            ids = [c for c in self._free() if re.search(r"(?:[\W_]id|I[dD])$", c.name) and c.cells]
            ids = [column for column in ids if column.n_distinct >= 0.99 * len(column.cells)]
            leading = [column for column in ids if column.index == 0 and rank_of(column.name, "user") is None]
            self._take("id", ids if len(ids) == 1 else leading)
        if "text" not in self._roles:
            worded = sorted(self._free(), key=lambda c: (c.is_numeric or c.is_time, -c.amount))
            raise self._unclear("no column is plainly the text", self._text_readings(worded[:3]))

    def _main_text(self) -> list[Column]:
        """The column of text, if any. A vague name, such as "comment", does not outweigh much more prose."""
        named, prose = self._candidates("text"), self._texts()
        if named:
            best, rank = named[0], _rank(named[0], "text")
            rivals = [c for c in named[1:] if _rank(c, "text") == rank]
            rivals += [
                c for c in prose if rank >= 2 and c not in (best, *rivals) and c.amount > 2 * best.amount
            ]
        elif prose:
            best, rivals = (
                prose[0],
                [c for c in prose[1:] if _DOMINANT * c.amount > prose[0].amount and not c.repeats],
            )
        else:
            return []
        if rivals:
            raise self._unclear("more than one could be the text", self._text_readings([best, *rivals]))
        return [best]

    def _choose_values(self) -> None:
        options, width = self._context.options, len(self._own)
        self._take_named("time", "label", "weight", *(() if self._context.values.are_explicit else ["event"]))
        if not self._context.values.are_explicit:
            self._take("event", [c for c in self._free() if _names_events(c)])
        if self._table.header is None and not options.any_of(("user_column", "item_column")) and width > 4:
            raise self._unclear("a log has at most 4", self._log_readings())
        if (
            self._table.header is None
            and width <= 4
            and {self._roles[r].index for r in ("user", "item")} == {0, 1}
        ):
            is_named = options.any_of(("user_column", "item_column"))
            for column in (c for c in self._free() if c in self._own and not _names_events(c)):
                is_time = column.is_time or (
                    column.index == 3 and ("event" not in self._roles or "weight" in self._roles)
                )
                if is_time or column.is_numeric or not is_named:
                    self._take("time" if is_time else "weight", [column])
        if weight := self._roles.get("weight"):
            if weight.cells and not re.search("[0-9]", "".join(weight.cells)):
                readings: list[Reading] = [("a log in which every row counts 1", {"weight_column": "none"})]
                readings += basket_readings(self._table.sample) if self._table.header is None else []
                raise self._unclear(f"column {weight.index + 1} holds no numbers", readings)
        elif self._context.values.are_explicit:
            numbers = [c for c in self._free() if c.is_numeric and not c.is_time][:3]
            readings = [(f"ratings in {_called(c)}", {"weight_column": c.option_value}) for c in numbers]
            raise self._unclear("no column is plainly the rating", readings, "name it with --weight-column")
        elif self._is_open("weight"):
            numeric = [
                c.option_value for c in self._free() if c.is_numeric and not c.is_time and c.name != ""
            ]
            if unused := [name for name in numeric if not _NEVER_A_WEIGHT.search(simplified(name))]:
                logger.warning(f"every row counts 1; if {listed(unused)} is a weight, pass --weight-column")
        if options.event_weights and "event" not in self._roles:
            few = [c for c in self._free() if _holds_events(c)][:3]
            readings = [(f"events in {_called(c)}", {"event_column": c.option_value}) for c in few]
            raise self._unclear(
                "no column is plainly the event's type", readings, "leave out --event-weights"
            )

    def _item_separator(self) -> str | None:
        """What stands between the items of a cell, beside that of a real list."""
        item, given = self._roles["item"], self._context.options.item_separator
        if separator := given or self._context.defaults.item_separator:
            return None if separator.lower() == "none" else separator
        if item.matches(r"^\[.*\]$") and any("," in cell for cell in item.cells):
            return ","
        if simplified(item.name) not in PLURALS or any(LIST_SEPARATOR in cell for cell in item.cells):
            return None
        for separator in ";|, ":
            if any(separator in cell for cell in item.cells):
                readings = [
                    ("lists of items", {"item_separator": separator}),
                    ("one item", {"item_separator": "none"}),
                ]
                unclear = self._unclear(f"a cell of {_called(item)} could be several items", readings)
                if self._context.options.item_column is None:
                    raise unclear
                logger.warning(f"{unclear}; it is read as one")
                break
        return None

    def _candidates(self, role: str) -> list[Column]:
        """The free columns whose names suggest `role` and whose content fits it, the likeliest first."""
        named = [c for c in self._free() if rank_of(c.name, role) is not None]
        named.sort(key=lambda column: _rank(column, role))
        fitting = [column for column in named if column.cells and self._fits(column, role)]
        if role == "user":
            # An id that few rows have, such as that of those who logged in, gives way to one that all have.
            most = max((c.fill for c in fitting if _is_plain(c, role)), default=0)
            fitting = [column for column in fitting if 2 * column.fill >= most]
        # A column may be filled only after the sample, or the table may have no rows.
        is_partial = len(self._table.sample) >= _PARTIAL_SAMPLE or not self._table.sample
        return fitting or [
            c for c in named if not c.cells and is_partial and (role != "text" or not self._texts())
        ]

    def _fits(self, column: Column, role: str) -> bool:
        match role:
            case "id":
                is_slip = simplified(column.name) == "id" and 1 < column.n_distinct == len(column.cells) - 1
                return column.is_unique or is_slip
            case "label":
                return self._describes(column, self._roles["item"])
            case "event":
                return _holds_events(column)
            case "text":
                return _is_plain(column, role) or not column.is_numeric
        return True

    def _describes(self, column: Column, item: Column) -> bool:
        """Whether `column` is the title of `item`. In a table of reviews, a plain "title" is a review's."""
        if column is item or column.is_numeric or rank_of(column.name, "label") is None:
            return False
        has_reviews = any(_is_plain(c, "text") and c.is_prose for c in self._columns)
        return _is_plain(column, "label") or not (has_reviews or column.varies_within(item))

    def _take_named(self, *roles: str) -> None:
        for role in filter(self._is_open, roles):
            found = self._candidates(role)
            tied = [column for column in found if _rank(column, role) == _rank(found[0], role)]
            if (
                role == "user"
                and found
                and not _is_plain(found[0], role)
                and len(self._table.sample) >= _PARTIAL_SAMPLE
            ):
                # Users that the first rows lack may yet come, and would outrank these visits.
                tied = [c for c in self._free() if _is_plain(c, role)][:1] + tied
            if len(tied) > 1 and role in ("user", "item", "weight"):
                readings = [(f"the {role} in {_called(c)}", {f"{role}_column": c.option_value}) for c in tied]
                raise self._unclear(f"more than one could be the {role}", readings)
            self._take(role, found)

    def _take_given(self, options: tuple[str, ...]) -> None:
        for option in options:
            role, given = option.removesuffix("_column"), getattr(self._context.options, option)
            names = getattr(self._context.defaults, option) if given is None else given
            for i, name in enumerate([names] if isinstance(names, str) else names or []):
                if column := self._named(name, may_be_number=given is not None):
                    self._roles[f"{role}{i + 1}" if i else role] = column
                elif name.lower() == "none":
                    self._turned_off.add(role)
                elif given is not None:
                    raise self._unclear(
                        f"none is {quoted(name)}", [], f"give --{role}-column a name or a number from 1"
                    )
        if len(set(self._roles.values())) < len(self._roles):
            raise UsageError("two options name the same column; give each its own")

    def _named(self, name: str, may_be_number: bool) -> Column | None:
        named = [c for c in self._columns if c.name]
        found = [c for c in named if c.name == name] or [
            c for c in named if simplified(c.name) == simplified(name)
        ]
        if may_be_number and name.isascii() and name.isdigit():
            found += [column for column in self._columns if column.index + 1 == int(name[:9])]
        return next(iter(found), None)

    def _take(self, role: str, columns: list[Column]) -> None:
        if self._is_open(role) and columns and columns[0] in self._free():
            self._roles[role] = columns[0]

    def _is_open(self, role: str) -> bool:
        """Whether `role` still needs a column."""
        return role not in self._roles and role not in self._turned_off

    def _free(self) -> list[Column]:
        return [column for column in self._columns if column not in self._roles.values()]

    def _texts(self) -> list[Column]:
        """The free columns of prose, or of lists of words, by how much they have."""
        found = [c for c in self._free() if c.is_prose or (c.cells and _is_plain(c, "text"))]
        return sorted(found, key=lambda column: -column.amount)

    def _text_readings(self, columns: list[Column]) -> list[Reading]:
        columns = sorted(columns[:4], key=lambda column: column.index)
        readings: list[Reading] = [
            (f"documents in {_called(c)}", {"text_column": c.option_value}) for c in columns
        ]
        if len(columns) > 1 and all(column.is_prose for column in columns):
            readings.append(("all those joined", {"text_column": [c.option_value for c in columns]}))
        return readings

    def _log_readings(self) -> list[Reading]:
        """The likeliest log: by names or else, passing over row numbers and dates, from left to right."""
        roles = {role: column for role, column in self._roles.items() if role in ("user", "item", "weight")}
        for role in "user", "item":
            if role not in roles and (
                found := [c for c in self._candidates(role) if c not in roles.values()]
            ):
                roles[role] = found[0]
        rest = [c for c in self._own if c.cells and c not in roles.values() and not c.is_date]
        if len(rest) + len(roles) > 2 and rest[:1] == self._own[:1] and rest[0].is_row_number:
            rest = rest[1:]
        roles |= zip((role for role in ("user", "item") if role not in roles), rest, strict=False)
        if len(roles) < 2:
            return []
        if not any(rank_of(c.name, "weight", "time") is not None for c in self._own):
            numbers = [c for c in rest if c not in roles.values() and c.is_numeric and not c.is_time]
            numbers = [c for c in numbers if not _NEVER_A_WEIGHT.search(simplified(c.name))]
            roles |= zip(["weight"], numbers if len(numbers) == 1 else [], strict=False)
            roles |= zip(
                ["time"], (c for c in self._own if c.is_time and c not in roles.values()), strict=False
            )
        options: dict[str, Any] = {f"{role}_column": column.option_value for role, column in roles.items()}
        baskets = (
            basket_readings(self._table.sample) if self._table.header is None and len(self._own) > 4 else []
        )
        return [(f"a log of {_called(roles['item'])} by {_called(roles['user'])}", options), *baskets]

    def _unclear(
        self,
        cause: str,
        readings: Sequence[Reading],
        otherwise: str = "name them with options such as --text-column, or --user-column and --item-column",
    ) -> PlsaError:
        header, width = self._table.header, self._table.width
        columns = f"no header and {width} columns" if header is None else f"the columns {listed(header)}"
        if not readings:
            return PlsaError(f"{self._context.path}: the file has {columns}, and {cause}; {otherwise}")
        return UnclearError(self._context.path, f"the file has {columns}, and {cause}", readings)


def _rank(column: Column, role: str) -> float:
    rank = rank_of(column.name, role)
    return float("inf") if rank is None else rank


def _is_plain(column: Column, role: str) -> bool:
    """Whether its name alone shows that it plays `role`."""
    return _rank(column, role) < FIRST_GENERIC[role]


def _names_events(column: Column) -> bool:
    return _holds_events(column) and 2 * sum(map(is_event, column.cells)) > len(column.cells)


def _holds_events(column: Column) -> bool:
    return 0 < column.n_distinct <= MOST_TYPES and column.n_words < SENTENCES


def _called(column: Column) -> str:
    return quoted(column.name) if column.name else f"column {column.index + 1}"
