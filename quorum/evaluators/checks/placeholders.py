"""The `placeholders` check: a translation keeps its source's arguments, tags and ICU branches."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from quorum.evaluators.checks import icu, markup
from quorum.evaluators.checks.base import PASSED, CheckOutcome, Output, failed, listed

_PERCENTAGE = re.compile(r"\}\s?%")
_NAMED = r"""
    \{\{[^{}]{1,80}\}\} | \{%[^{}]{1,200}%\}                    # {{ name }}, {% tag %}
    | \{\ ?\$\w{1,80}\ ?\} | \{\ \w{1,80}\ \} | %\#@\w{1,80}@        # {$name}, { name }, %#@name@
    | [$%]?\{(?P<field>[\w.\[\]-]{0,80})                        # {name}, ${name}, {0:.2f}
      (?P<style>(?:![rsa])?(?::[^{}\s]{0,40})?(?:,\ ?(?!choice)[a-z]{4,9}(?:,[^{}]{1,80})?)?)\}
    | %[A-Za-z_][A-Za-z0-9_]{2,40}%(?![sd%(])                   # %name%
"""
_CONVERSION = r"[-+\#0,']{0,3}(?:\*|[0-9]{0,3})(?:\.[0-9]{1,3}|\.\*)?(?:hh?|ll?|z)?"
_PRINTF = rf"""
    | %(?:(?P<position>[0-9]{{1,3}})\$|\(\w{{1,80}}\))(?P<type>{_CONVERSION}[A-Za-z@])
    | %% | {{before}}%(?P<bare>{{after}})
"""
# In prose, `100%ig`, `5%-os`, `%10eko` and `a%2Fb` are no directives. In a format string they are.
_IN_PROSE, _IN_FORMAT = (
    re.compile(_NAMED + _PRINTF.replace("{before}", before).replace("{after}", after), re.VERBOSE)
    for before, after in (
        (
            r"(?<!\d)",
            rf"[sd@]|[0-9]?\.[0-9][feg]|(?![0-9][CcEeFf]){_CONVERSION}[sdiufxXcgr](?![A-Za-z])",
        ),
        ("", rf"{_CONVERSION}[sdiufxXcgreo@]"),
    )
)
# Qt's `%1`. Basque and Turkish write a percentage that way.
_QT = re.compile(r"(?<![\d%])%L?([1-9])(?![\d$]|[.,]\d|[A-Fa-f]|[sdiux](?![a-z]))")
_PERCENT_FIRST = ("basque", "turkish")


@dataclass(frozen=True)
class _Argument:
    written: str
    # What must be kept, but for the position: `%d` for `%2$d`.
    kind: str
    # Which of the program's values it shows, if it has no name.
    position: int | None = None
    is_numbered: bool = False


def check_placeholders(output: Output) -> CheckOutcome:
    """The worst outcome over the messages that an ICU message can give; any other text is one."""
    source, text = output.source, output.text
    if "&" in source and (entity := markup.broken_entity(source, text)):
        return failed(f"has broken markup: {entity!r}")
    if not ("{" in (both := source + text) or "%" in both or "<" in both):
        return PASSED
    if "1" in _QT.findall(source) and output.source_language not in _PERCENT_FIRST:
        source, text = (re.sub(r"%L?([1-9])(?![\d$])", r"{%\1%}", one) for one in (source, text))
    if _PERCENTAGE.search(source):
        # Basque and Turkish put the sign first, which does not make `{n}` a Ruby `%{n}`.
        source, text = source.replace("%{", "% {"), text.replace("%{", "% {")
    try:
        cases = icu.cases(source, text)
    except icu.MessageError as error:
        return failed(str(error))
    outcomes = (_compare(*case, output.reference or "") for case in cases)
    not_run = CheckOutcome(None, "the source is not a valid ICU message")
    return min(outcomes, key=lambda outcome: outcome.score or 0, default=not_run)


def _compare(source: str, text: str, reference: str) -> CheckOutcome:
    is_format = any(found["type"] or found["bare"] for found in _IN_PROSE.finditer(source))
    pattern = _IN_FORMAT if is_format else _IN_PROSE
    wanted, given = _arguments(pattern, source), _arguments(pattern, text)
    source_rest, rest = pattern.sub(_stand_in, source), pattern.sub(_stand_in, text)
    wanted_tags, tags = markup.tags_to_compare(source_rest, rest, reference)

    before = Counter([*(a.kind for a in wanted), *(tag.text for tag in wanted_tags)])
    after = Counter([*(a.kind for a in given), *(tag.text for tag in tags)])
    # A reference shows where a good translation repeats a named value, or says it only once.
    named = Counter(a.kind for a in _arguments(pattern, reference) if a.position is None)
    for kind in before.keys() & named.keys():
        if after[kind] == named[kind]:
            before[kind] = named[kind]
    if before != after:
        return _share_kept(before, after)
    if fault := _order_fault(wanted, given) or markup.fault(wanted_tags, tags):
        return failed(fault)
    for mark in "%" * is_format + "{}" * any("{" in argument.kind for argument in wanted):
        if rest.count(mark) > source_rest.count(mark):
            return failed(f"has a stray '{mark}'")
    return PASSED


def _stand_in(found: re.Match[str]) -> str:
    """What replaces an argument before tags are compared. It keeps the name, for attributes."""
    is_named = not (found["bare"] or found["position"]) and not (found["field"] or "").isdigit()
    return "…" + (re.sub(r"\W", "", found[0]) if is_named and found["field"] != "" else "")


def _arguments(pattern: re.Pattern[str], text: str) -> list[_Argument]:
    arguments, printf_positions, brace_positions = [], count(1), count(0)
    for found in pattern.finditer(text):
        written, field = found[0], found["field"]
        if found["bare"]:
            arguments.append(_Argument(written, written, next(printf_positions)))
        elif found["position"]:
            arguments.append(_Argument(written, f"%{found['type']}", int(found["position"]), True))
        elif field == "" and written[0] == "{":
            arguments.append(_Argument(written, written, next(brace_positions)))
        elif field and field.isascii() and field.isdigit() and written[0] == "{":
            arguments.append(_Argument(written, f"{{{found['style']}}}", int(field), True))
        elif written != "%%":
            arguments.append(_Argument(written, "".join(written.split())))
    return arguments


def _share_kept(before: Counter[str], after: Counter[str]) -> CheckOutcome:
    lost, added = before - after, after - before
    faults = [
        f"{verb} the placeholder {listed(list(names.elements()))}"
        for verb, names in (("lost", lost), ("added", added))
        if names
    ]
    kept = (before & after).total() / max(before.total(), after.total())
    return CheckOutcome(kept, " and ".join(faults))


def _order_fault(wanted: Sequence[_Argument], given: Sequence[_Argument]) -> str | None:
    if _mixes(given) and not _mixes(wanted):
        return "mixes numbered and unnumbered placeholders"
    expected = {(argument.kind, argument.position) for argument in wanted}
    if expected == {(argument.kind, argument.position) for argument in given}:
        return None
    if any(argument.is_numbered for argument in given):
        return "gives its placeholders other numbers than the source"
    return "changed the order of unnumbered placeholders"


def _mixes(arguments: Sequence[_Argument]) -> bool:
    return len({a.is_numbered for a in arguments if a.position is not None}) > 1
