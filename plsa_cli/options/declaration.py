"""How an option is declared: as a field of an `Options` class, with its default, its check and its help.

The command line's options, the keywords of the public calls and the keys that a model stores all come from
these fields. An option has one name everywhere, with `_` in Python for `-`.

    class SearchOptions(WorkspaceOptions):
        top: Option[int] = option(checks.POSITIVE, default=10, metavar="N", help="Length of a ranking.")

    options = SearchOptions(threads="2")     # Checks and converts each value.
    options.top                              # 10, the default.
    options.given()                          # {"threads": 2}
    options.restricted_to(WorkspaceOptions)  # Only the options of that class.
"""

from collections.abc import Collection, Iterable
from enum import Enum
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, dataclass_transform, overload

from plsa_cli import TYPE_CHECKING
from plsa_cli.errors import UsageError, logger
from plsa_cli.options.checks import SWITCH, Check

T = TypeVar("T")
Group = TypeVar("Group", bound="Options")


class Trait(Enum):
    """What an input turned out to be, or to have. An option may have an effect only on inputs with one."""

    TEXT = "is raw text"
    STEMS = "is text that is cut into words here, and not by whoever made it"
    ROW_PER_WORD = "has a row for each word of a document, as a log has"
    TIMES = "has a time for each row"
    DATES = "has such times, or metadata that may hold dates"
    VOCABULARY = "numbers its words, and has a vocabulary"
    INDEX_BASE = "may number its words from 0 or from 1"
    SHEETS = "is a workbook"
    ENCODING = "has an encoding to choose"


class Declaration(NamedTuple):
    """All that is said about an option, except its name and its default."""

    check: Check[Any]
    # The line in `--help`. An option that has none is an argument of its command, or is only for Python.
    help: str = ""
    # What `--help` shows for the value: "N" in "--top N". A switch and a choice need none.
    # FILE or DIR makes the value a path, which the shell completes.
    metavar: str = ""
    # Further spellings on the command line, such as "-k".
    aliases: tuple[str, ...] = ()
    # The flag that turns off a switch, such as --no-auto, where a retrain would inherit the stored one.
    opposite: str = ""
    is_repeatable: bool = False
    # The heading that it has in `--help`, if not that of its class.
    section: str = ""
    # False if Python may give it by position. It is called `kw_only` since type checkers know that word.
    kw_only: bool = True
    # Whether None is a bad value for it. Usually None means that an option is not given.
    refuses_none: bool = False
    # Options that may not be given with it, by their names.
    excludes: tuple[str, ...] = ()
    # It has no effect unless one of these options is given, and the input has the trait.
    needs: tuple[str, ...] = ()
    trait: Trait | None = None
    # Whether it changes neither the counts nor the trial fits by which `auto` chooses its parameters. A
    # retrain that changes only such options keeps the stored choices.
    is_incidental: bool = False


class Option(Generic[T]):
    """A field of an `Options` class. An instance of that class holds the value only if it was given."""

    def __init__(self, default: T, declaration: Declaration) -> None:
        self.default = default
        self.declaration = declaration

    def __set_name__(self, group: type["Options"], name: str) -> None:
        self.group = group
        self.name = name

    @overload
    def __get__(self, options: None, group: type) -> Self: ...
    @overload
    def __get__(self, options: "Options", group: type) -> T: ...
    def __get__(self, options: "Options | None", group: type) -> Self | T:
        """Reached only for an option that was not given, since `vars(options)` is looked in first."""
        return self if options is None else self.default

    if TYPE_CHECKING:
        # Only for a type checker, which learns that the constructor takes any value and then converts it.
        def __set__(self, options: "Options", value: Any) -> None: ...

    @property
    def flag(self) -> str:
        return flag(self.name)

    @property
    def label(self) -> str:
        """What a message calls it: `--top`, or `USER` for an argument of the command."""
        return self.flag if self.declaration.help else self.declaration.metavar or self.flag


def option(check: Check[Any], *, default: Any, kw_only: bool = True, **details: Any) -> Option[Any]:
    """Declare an option. `details` are the further fields of a `Declaration`."""
    return Option(default, Declaration(check, kw_only=kw_only, **details))


def switch(help: str, *, default: bool = False, **details: Any) -> Option[bool]:
    """Declare an option that is on or off."""
    return Option(default, Declaration(SWITCH, help, **details))


def like(other: Option[T], *, default: Any, kw_only: bool = True, **details: Any) -> Option[T]:
    """Declare the `other` option again, with some `details` changed.

    `default` and `kw_only` are not taken from it, since a type checker reads them from this call.
    """
    declaration = other.declaration._replace(kw_only=kw_only, **details)
    return Option(default, declaration)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(option, switch, like))
class Options:
    """Some options and their checked values. It never changes. A class has the options of its bases too."""

    # The heading of this class's options in `--help`.
    section: ClassVar[str] = "Options"
    # By name: the `needs` of inherited options that have none of their own, but have some in this class.
    further_needs: ClassVar[dict[str, tuple[str, ...]]] = {}
    # By name: those of the class, and then those of its bases.
    fields: ClassVar[dict[str, Option[Any]]] = {}

    def __init_subclass__(cls, section: str = "Options") -> None:
        cls.section = section
        cls.fields = {}
        for group in cls.__mro__:
            for name, field in vars(group).items():
                if isinstance(field, Option):
                    cls.fields.setdefault(name, field)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        """None is an option that is not given. So is a switch that is off, unless it has an opposite."""
        for name, value in self._by_name(arguments, keywords).items():
            field = self._field(name)
            declaration = field.declaration
            is_off = value is False and not declaration.opposite
            if declaration.refuses_none or (value is not None and not is_off):
                vars(self)[name] = declaration.check.apply(field.label, value)
        self._refuse_conflicts()

    @classmethod
    def unchecked(cls, **values: Any) -> Self:
        """From values that have their proper types already, such as stored ones. None is not given."""
        options = object.__new__(cls)
        vars(options).update({name: value for name, value in values.items() if value is not None})
        return options

    @classmethod
    def positional(cls) -> list[Option[Any]]:
        """The options that Python may give by position, in order: those of the last base first."""
        by_position = [field for field in cls.fields.values() if not field.declaration.kw_only]
        return sorted(by_position, key=lambda field: -cls.__mro__.index(field.group))

    @classmethod
    def advice_on_unknown(cls, name: str) -> str:
        """The end of the message that refuses an option which this class lacks."""
        import difflib

        close_names = difflib.get_close_matches(name, cls.fields, 1)
        return f"; did you mean {close_names[0]}?" if close_names else ""

    def __eq__(self, other: object) -> bool:
        """Options are equal if their values are, given or not."""
        if not isinstance(other, type(self)):
            return False
        return all(getattr(self, name) == getattr(other, name) for name in self.fields)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self.given().items())
        return f"{type(self).__name__}({values})"

    def given(self) -> dict[str, Any]:
        """The options that were given, by name, in the order of their declarations."""
        return {name: vars(self)[name] for name in self.fields if name in vars(self)}

    def in_use(self) -> dict[str, Any]:
        """As `given`, without the switches that were turned off."""
        return {name: value for name, value in self.given().items() if value is not False}

    def any_of(self, names: Iterable[str]) -> bool:
        """Whether any of the options `names` is in use."""
        return any(vars(self).get(name, False) is not False for name in names)

    def restricted_to(self, group: type[Group]) -> Group:
        """Those of these options that `group` has too."""
        return group.unchecked(**{name: value for name, value in vars(self).items() if name in group.fields})

    def replace(self, **values: Any) -> Self:
        """A copy with these unchecked `values`. None makes an option one that was not given."""
        return self.unchecked(**(vars(self) | values))

    def falling_back_on(self, inherited: Self) -> Self:
        """These options, and the `inherited` ones where none is given."""
        return inherited.replace(**vars(self))

    def without(self, names: Iterable[str]) -> Self:
        """A copy in which the options `names` are not given."""
        return self.replace(**dict.fromkeys(names))

    def without_incidental(self) -> Self:
        """Only the options that can change what `auto` chooses."""
        return self.without(name for name, field in self.fields.items() if field.declaration.is_incidental)

    def warn_of_unmet_needs(self) -> None:
        """Name the options that have no effect because none that they need is given."""
        idle_by_needs: dict[tuple[str, ...], list[str]] = {}
        for name in self.in_use():
            needs = self.fields[name].declaration.needs or self.further_needs.get(name, ())
            if needs and not self.any_of(needs):
                idle_by_needs.setdefault(needs, []).append(name)
        for needs, idle in idle_by_needs.items():
            warn_unused(idle, "without " + " or ".join(self.fields[name].label for name in needs))

    def warn_of_missing_traits(self, traits: Collection[Trait], where: str) -> None:
        """Name the options that have no effect on an input with these `traits`.

        `where` completes the message "no effect ...", and says how the input was read.
        """
        idle = [name for name in self.in_use() if self.fields[name].declaration.trait not in (None, *traits)]
        warn_unused(idle, where)

    def _by_name(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        if not arguments:
            return keywords
        names = [field.name for field in self.positional()][: len(arguments)]
        if len(names) < len(arguments) or keywords.keys() & names:
            raise UsageError("too many arguments are given by position; give the options by name")
        return dict(zip(names, arguments, strict=True)) | keywords

    def _field(self, name: str) -> Option[Any]:
        if name not in self.fields:
            raise UsageError(f"there is no option {name} here{self.advice_on_unknown(name)}")
        return self.fields[name]

    def _refuse_conflicts(self) -> None:
        in_use = self.in_use()
        for name in in_use:
            field = self.fields[name]
            for excluded in field.declaration.excludes:
                if excluded in in_use:
                    raise UsageError(f"give {field.label} or {self.fields[excluded].label}, not both")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def warn_unused(names: Iterable[str], reason: str) -> None:
    """Say that the options `names`, if there are any, were given in vain."""
    if flags := ", ".join(map(flag, names)):
        logger.warning(f"no effect {reason}: {flags}")
