"""The `answer` check: the final answer is the reference, as a number, a letter or a short text."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

import regex

from quorum.core.number_words import is_spelt_out
from quorum.core.numbers import Number, numbers_in
from quorum.evaluators.checks.base import PASSED, CheckOutcome, Output, failed, quoted
from quorum.evaluators.checks.patterns import Patterns

_BOXED = regex.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|^#### (-?[\d.,]+) *$", regex.MULTILINE)
# "Answer:", "the correct answer is", and their like in other languages.
_ANNOUNCED = regex.compile(
    r"""(?<!(?:this|that)\ )
    (?: \b(?:answer|antwoo?r[td]|réponse|respuesta|resposta|risposta|răspuns|svar|vasta?us|válasz
        |odpo[vw](?:iedź|[ěe]ď)|odgovor|отговор|ответ|відповідь|απάντηση|atsakymas|atbilde|freagra
        |tweġiba|cevap|yanıt|jawaban|jibu|उत्तर|الجواب|الإجابة)\w{0,3}
        (?: (?:\ \w+){0,2}\ ?[:：]
          | (?:\ \w+)?\ (?:ist?|lautet|est?e?|[èéе]|és|[äe]r|on|to|je|είναι|yra|ir|hija)\b )
      | (?:答案|答え|정답)[:：是为為は은] )[\s:：]*(?=\S)""",
    regex.IGNORECASE | regex.VERBOSE,
)
_DECORATION = regex.compile(r"\*\*|\\text|\\[()\[\]!]|\\(?=[$%])|\{(?=,\})|(?<=\{,)\}")
_TEX_FRACTION = regex.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_CITATION = regex.compile(r"(?<=\S) ?\[\^?\d+\^?\]")
_SENTENCE_END = regex.compile(r"\n|(?<=[.!?]) (?=\p{Lu})|[。！？]")
_BARE_NUMBER = regex.compile(r"\W*\d[\d., ]*\n")
# What follows "Answer:" may be a sentence or a sum, which ends in its result.
_WORKING = regex.compile(r"\W*+(?:\p{L}++\W++\p{L}|\p{L}*+[^\p{L}\n=]*+=)")
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"|[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]+(?:[+#]+(?!\w))?",
    regex.VERSION1,
)
_LETTER = regex.compile(r"(?<![\p{LC}\d'’°.-])\p{Lu}(?![\p{LC}\d'’-]|\.\p{L})")
# A capital that opens a sentence as a word: "A cat", "I think", "В този".
_OPENING_WORD = regex.compile(r"(?:^|(?<=[.!?:] ))[AEIАВИΗ](?= \p{Ll})|\bI(?= \p{Ll})", regex.M)
_LABEL = regex.compile(r"^\W*(\p{Lu}(?=[.:]\s)|\p{LC}(?=\)\s)|\p{LC}(?=\W*$))", regex.MULTILINE)
_MOST_CHOICES = 10
# These also stand inside sentences that mean the opposite: "Yes, no doubt".
_YES_OR_NO = regex.compile(
    "yes|no|true|false|ja|nein|nee|nej|oui|non|si|sim|nao|da|nu|ne|nie|tak|ano|igen|nem|kylla|ei"
    "|jah|taip|iva|le|да|не|нет|так|ні|ναι|οχι|evet|hayır"
)


def check_answer(output: Output, pattern: str | None, patterns: Patterns) -> CheckOutcome:
    """Passes if the output gives any of the references. `pattern` says where its answer is."""
    references = list(_accepted([output.reference or "", *output.more_references]))
    if not references:
        return CheckOutcome(None, "the item has no reference")
    if pattern is None:
        answer, is_marked = _final(output.text)
    elif matches := patterns.matches(pattern, output.text):
        answer, is_marked = _plain(next(filter(None, matches[-1].groups()), matches[-1][0])), True
    else:
        return failed(f"does not match {quoted(pattern)}")
    if any(_gives(answer, is_marked, reference, output) for reference in references):
        return PASSED
    return failed(f"does not give the answer {quoted(references[0])}")


def _accepted(references: Sequence[str]) -> Iterator[str]:
    """A reference may be a JSON list of answers, or a worked solution that marks its result."""
    for reference in references:
        listed = [reference]
        with suppress(ValueError):
            if reference.lstrip().startswith("["):
                listed = json.loads(reference, parse_float=str)
        for text in (str(one) for one in listed if one is not None):
            marked = _BOXED.findall(text)
            if text := _plain("".join(marked[-1]) if marked else text).strip():
                yield text


def _plain(text: str) -> str:
    text = _TEX_FRACTION.sub(r"\1/\2", text.replace("\\,", " "))
    return _CITATION.sub("", _DECORATION.sub("", text))


def _final(text: str) -> tuple[str, bool]:
    """What the output marks as its answer, or else all of it."""
    if boxed := _BOXED.findall(text):
        return _plain("".join(boxed[-1])), True
    announced = list(_ANNOUNCED.finditer(text := _plain(text)))
    return (text[announced[-1].end() :], True) if announced else (text, False)


def _gives(answer: str, is_marked: bool, reference: str, output: Output) -> bool:
    language = output.language or "english"
    if (numbers := _values(reference, language)) and not numbers[1:]:
        number, values = numbers[0]
        if not any(map(str.isalnum, reference[: number.start] + reference[number.end :])):
            # Data sets keep the English "2,125" in every language.
            if number.foreign_value and "," in reference:
                values |= {max(Fraction(number.foreign_value), *values, key=abs)}
            return _gives_number(answer, is_marked, number, values, output.source, language)
    if len(letter := reference.strip("(). ")) == 1 and letter.upper() != letter.lower():
        return (
            _chosen_letter(unicodedata.normalize("NFKC", answer), letter.upper()) == letter.upper()
        )
    return _gives_text(answer.strip().partition("\n")[0] if is_marked else answer, reference)


def _values(text: str, language: str) -> list[tuple[Number, set[Fraction]]]:
    """Each number with its readings. "3/4" is one number, and a time or a date is none."""
    found: list[tuple[Number, set[Fraction]]] = []
    for number in numbers_in(text, language):
        if (value := number.value) is None:
            continue
        if found and value and text[(before := found[-1][0]).end : number.start] == "/":
            whole = Number(before.start, number.end, None, frozenset())
            found[-1] = whole, {top / Fraction(value) for top in found[-1][1]}
        else:
            found.append((number, {Fraction(v) for v in number.values if (v < 0) == (value < 0)}))
    return found


def _gives_number(
    answer: str, is_marked: bool, right: Number, values: set[Fraction], source: str, language: str
) -> bool:
    """Compares a marked answer's first number, or else the last one that the question lacks."""
    sentences = [s for s in _SENTENCE_END.split(answer) if any(map(str.isdecimal, s))]
    if not sentences:
        # In most languages, 1 is also an article.
        spelt = (int(v) for v in values if v == int(v) and (v != 1 or not answer.split()[1:]))
        return any(is_spelt_out(value, answer, language) for value in spelt)
    is_stated = _BARE_NUMBER.match(answer) or (is_marked and not _WORKING.match(answer))
    found = _values(sentences[0] if is_stated else sentences[-1].rpartition("=")[2], language)
    asked = {value for _, own in _values(source, language) for value in own}
    new = [one for one in found if not one[1] & asked] or found
    return any(
        own & values or (number.foreign_value is not None and number.equals(right))
        for number, own in (found[:1] if is_stated else new[-1:])
    )


def _chosen_letter(answer: str, like: str) -> str | None:
    """The letter that labels the answer, or else the only one in the last sentence with any."""
    if len(labels := _LABEL.findall(answer)) == 1 and _LABEL.match(answer):
        return str(labels[0]).upper()
    text = _OPENING_WORD.sub("", answer) if answer.split()[3:] else answer
    for sentence in reversed(_SENTENCE_END.split(text)):
        letters = {c for c in _LETTER.findall(sentence) if abs(ord(c) - ord(like)) < _MOST_CHOICES}
        if letters:
            return None if len(letters) > 1 else str(letters.pop())
    return None


def _gives_text(answer: str, reference: str) -> bool:
    """Whether the reference's words stand together in the answer."""
    given, right = _words(answer), _words(reference)
    if not right:
        return reference in answer
    if _YES_OR_NO.fullmatch(" ".join(right)):
        return right == [*filter(_YES_OR_NO.fullmatch, given[:1] + given[-1:])][:1]
    if right[0] in ("the", "a", "an") and right[1:]:
        del right[0]
    return f" {' '.join(right)} " in f" {' '.join(given)} "


def _words(text: str) -> list[str]:
    """Without case, accents and punctuation. In a script without spaces, each character."""
    bare = regex.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return _WORD.findall(unicodedata.normalize("NFC", bare))
