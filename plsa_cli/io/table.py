"""Rows and columns, whichever format holds them, and the names that people give their columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from plsa_cli.runtime.libraries import pl

# For each role, such as "user" or "text", the column that plays it, from 0.
Roles = dict[str, int]
# Parses some rows, on any thread, into a column for each role and one called "line". Values are strings that
# are never null, except that a log's may be numbers, which stand for their plain spelling.
FrameJob = Callable[[], "pl.DataFrame"]
# A row's line number and its fields.
Row = tuple[int, list[str]]


class Table(NamedTuple):
    """An open table. Read it once, through either `frames` or `rows`."""

    format: str
    header: list[str] | None
    width: int
    # The first rows, each with `width` cells.
    sample: list[list[str]]
    # The chosen columns, a chunk of rows at a time.
    frames: Callable[[Roles], Iterator[FrameJob]]
    # Every row with all its fields, however many. For a short text file, this avoids importing polars.
    rows: Callable[[], Iterator[Row]]
    separator: str | None = None

    def cells(self, column: int) -> list[str]:
        """The column's cells in the sample that are not empty."""
        return [row[column] for row in self.sample if row[column]]


def filled(cells: pl.Series) -> pl.Series:
    return cells.fill_null("") if cells.has_nulls() else cells


def _names(words: str, endings: tuple[str, ...] = ("",)) -> frozenset[str]:
    return frozenset(word + ending for word in words.split() for ending in endings)


_ID = ("id", "ids", "idx", "no", "number", "code", "key", "sku", "uuid", "编号", "编码")
_NAME = ("name", "title", "description", "名", "名称")
_USERS = "customer cust client member visitor buyer shopper reviewer reader listener viewer player 客户 会员"
_ITEMS = (
    "product prod movie film track song book article stock goods business venue place location poi game "
    "video anime recipe course news content page post app 商品 产品 电影"
)
_BROADER_ITEMS = "artist album show brand"
_VISITS = "session account basket cart order invoice transaction playlist"
# For each role, sets of names, the likeliest first.
RANKS: dict[str, list[frozenset[str]]] = {
    "user": [
        _names("user 用户", _ID) | {"uid"},
        _names(_USERS, _ID),
        _names(f"user users 用户 {_USERS}"),
        _names(f"user 用户 {_USERS}", _NAME),
        _names(_VISITS, (*_ID, "")),
    ],
    "item": [
        _names("item 物品", _ID) | {"iid"},
        _names(_ITEMS, _ID) | _names("sku skuid asin isbn upc ean"),
        _names(_BROADER_ITEMS, _ID),
        _names(f"item items 物品 {_ITEMS}") - {"content", "location", "place", "post"},
        _names(f"item 物品 {_ITEMS}", _NAME),
        _names(_BROADER_ITEMS, ("", *_NAME)),
        _names("location place url title description"),
    ],
    "weight": [
        _names("weight weights 权重"),
        _names("rating ratings bookrating stars overall 评分"),
        _names("quantity qty units count counts cnt plays playcount listens listencount 数量 次数")
        | _names("clicks views visits purchases frequency freq"),
        _names("score strength"),
    ],
    "time": [
        _names("timestamp timestamps ts datetime eventtime unixtime unixreviewtime epoch 时间戳"),
        _names("date 日期")
        | _names("invoice order purchase transaction event review rating", ("date", "time")),
        _names("time 时间 createdat ratedat updatedat checkintime"),
    ],
    "label": [
        _names(f"item 物品 {_ITEMS} {_BROADER_ITEMS}", _NAME),
        _names("title name label 标题 名称"),
        _names(f"description desc item 物品 {_ITEMS}") - {"content", "location", "place", "post"},
    ],
    "text": [
        _names("text 正文 文本"),
        _names("body content contents fulltext bodytext rawtext plaintext 内容"),
        _names("review reviewtext abstract comment commenttext message tweet sentence passage tokens")
        | _names("摘要 评论"),
        _names("document doc article post story description summary question"),
    ],
    "title": [_names("title 标题"), _names("headline subject heading")],
    "id": [
        _names("id 编号"),
        _names("doc document", _ID),
        _names("name filename file path key uid uuid url"),
    ],
}
_KNOWN = frozenset(name for ranks in RANKS.values() for rank in ranks for name in rank)


def simplified(name: str) -> str:
    """`User_ID`, `user id` and RecBole's `user_id:token` are all `userid`."""
    return re.sub(r"[\W_]+", "", re.sub(r":(token|float)$", "", name)).casefold() or name


def is_known(name: str) -> bool:
    return simplified(name) in _KNOWN


def likeliest(role: str, header: list[str], taken: set[int]) -> tuple[int, list[int]]:
    """Find the columns whose names best suit `role`, passing over those in `taken`.

    Returns their rank in RANKS, where 0 is best, and their positions. With no such column the list is empty.
    """
    names = list(map(simplified, header))
    for rank, known in enumerate(RANKS[role]):
        if found := [i for i, name in enumerate(names) if name in known and i not in taken]:
            return rank, found
    return len(RANKS[role]), []
