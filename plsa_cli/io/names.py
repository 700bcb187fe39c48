"""The names that people give their columns, and which role each suggests."""

import re
from functools import lru_cache


def _names(words: str, endings: tuple[str, ...] = ("",)) -> frozenset[str]:
    return frozenset(word + ending for word in words.split() for ending in endings)


_ID = ("id", "ids", "idx", "no", "number", "code", "key", "sku", "uuid", "编号", "编码")
_NAME = ("name", "title", "description", "名", "名称")
_USERS = "customer cust client member visitor buyer shopper reviewer reader listener viewer player 客户 会员"
_ITEMS = (
    "product prod movie film track song book article stock goods business venue place location poi game "
    "video anime recipe course news content page post app variant 商品 产品 电影"
)
_BROADER_ITEMS = "artist album show brand"
_VISITS = "session usersession account basket cart order invoice transaction playlist"
_ANY_ITEM = _names(f"item 物品 {_ITEMS}") - {"content", "location", "place", "post", "variant"}
# A column with such a name holds words, not items, and one with such a name several items in a cell.
TERMS = _names("term word token lemma ngram feature")
PLURALS = _names("items itemids products productids skus movies books songs tracks itemlist")
# For each role, sets of names, the likeliest first. A user outranks a visit.
RANKS: dict[str, list[frozenset[str]]] = {
    "user": [
        _names("userpseudoid"),
        _names("user 用户", _ID) | {"uid"},
        _names(_USERS, _ID),
        _names(f"user users 用户 {_USERS}"),
        _names(f"user 用户 {_USERS}", _NAME),
        _names(f"user billing contact {_USERS}", ("email",)) | _names("email emailaddress"),
        _names(_VISITS, (*_ID, "")),
        _names("doc document", (*_ID, "")),
    ],
    "item": [
        _names("item 物品", _ID) | {"iid"},
        _names(_ITEMS, _ID) | _names("sku skuid asin isbn upc ean"),
        _names(_BROADER_ITEMS, _ID),
        _ANY_ITEM | PLURALS,
        _names(f"item 物品 {_ITEMS}", _NAME),
        _names(_BROADER_ITEMS, ("", *_NAME)),
        _names("location place url title description") | TERMS,
    ],
    "weight": [
        _names("weight weights 权重"),
        _names("rating ratings bookrating stars overall 评分"),
        _names("quantity qty units count counts cnt plays playcount listens listencount 数量 次数")
        | _names("clicks views visits purchases frequency freq itemquantity"),
        _names("score strength"),
    ],
    "time": [
        _names(
            "timestamp timestamps ts datetime eventtime eventtimestamp unixtime unixreviewtime epoch 时间戳"
        ),
        _names("date 日期")
        | _names("invoice order purchase transaction event review rating", ("date", "time")),
        _names("time 时间 createdat ratedat updatedat checkintime"),
        _names("dt day"),
    ],
    "event": [
        _names("event action behavior behaviour interaction activity 行为", ("type", "name", "类型")),
        _names("event action behavior behaviour interaction activity 行为"),
        _names("type kind transactiontype feedback status orderstatus financialstatus"),
    ],
    "label": [
        _names(f"item 物品 {_ITEMS} {_BROADER_ITEMS}", _NAME),
        _names("title name label 标题 名称"),
        _names("description desc") | _ANY_ITEM,
    ],
    "text": [
        _names("text 正文 文本"),
        _names("body content contents fulltext bodytext rawtext plaintext selftext 内容"),
        _names("review reviewtext abstract comment commenttext message tweet sentence passage tokens")
        | _names("摘要 评论"),
        _names("document doc article post story description summary question abstractnote ab speech"),
    ],
    "title": [_names("title 标题"), _names("headline subject heading ti")],
    "id": [
        _names("id 编号"),
        _names("doc document", _ID),
        _names("name filename file path key uid uuid url ut"),
    ],
}
# From these ranks on, a name such as "session" or "description" does not show what a table holds.
FIRST_GENERIC = {"user": 6, "item": 6, "text": 3, "event": 2, "label": 1}
_RANK = {
    role: {n: rank for rank, names in reversed(list(enumerate(r))) for n in names}
    for role, r in RANKS.items()
}
# Everyday words, which must not make a line of prose or a row of data look like a header.
_KNOWN = frozenset(name for ranks in _RANK.values() for name in ranks)
_KNOWN -= (
    TERMS
    | RANKS["event"][2]
    | RANKS["time"][3]
    | _names("speech activity action ab ut ti books movies songs")
)


@lru_cache(1 << 12)
def simplified(name: str) -> str:
    """`User_ID`, `user id` and RecBole's `user_id:token` are all `userid`."""
    return re.sub(r"[\W_]+", "", re.sub(r":(token|float)$", "", name)).casefold() or name


def is_known(name: str) -> bool:
    # Web of Science writes its tags in capitals.
    return name in ("TI", "AB") or not _KNOWN.isdisjoint(_spellings(name))


def rank_of(name: str, *roles: str) -> float | None:
    """How well `name` suits any of `roles`: its rank in RANKS, from 0, or None if it does not.

    `Email (Billing)`, `Lineitem sku` and `items.item_id` are known by a part, and rank half a step lower.
    """
    for spelling, step in zip(_spellings(name), (0, 0.5), strict=True):
        if ranks := [_RANK[role][spelling] for role in roles if spelling in _RANK[role]]:
            return min(ranks) + step
    return None


def likeliest(role: str, header: list[str], taken: set[int]) -> tuple[float, list[int]]:
    """The best rank that a column not in `taken` has for `role`, and the columns that have it, if any."""
    ranks = {
        i: rank
        for i, name in enumerate(header)
        if i not in taken and (rank := rank_of(name, role)) is not None
    }
    best = min(ranks.values(), default=len(RANKS[role]))
    return best, [i for i, rank in ranks.items() if rank == best]


@lru_cache(1 << 12)
def _spellings(name: str) -> tuple[str, str]:
    part = re.sub(r"\s*\(.*\)$", "", re.sub(r"^\S+\.(?=[A-Za-z_]+$)", "", name[:100]))
    return simplified(name), re.sub("^lineitem", "item", simplified(part))
