"""Locate and describe a syntax error in a query or an update.

Oxigraph reports the furthest offset that any rule reached, and a keyword that it tried there. Both
are often unrelated to the mistake, so this looks for the mistake itself.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from prov_belief.notes import format_names

_PARSER_ERROR = re.compile(r"error at (\d+):(\d+): (.*)", re.DOTALL)
_TOKEN = re.compile(
    r"""\#.*|(?P<term><[^<>"{}|^`\s]*>|"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}"""
    r"""|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')"""
    r"|(?P<word>[?$@]?[\w:](?:\.*+(?:[\w:%-]|\\.))*+)|(?P<symbol>\S)"
)
_OPENER_BY_CLOSER = {"}": "{", ")": "(", "]": "["}
_KEYWORDS_BY_KIND = {
    "query": ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE"),
    "update": ("INSERT", "DELETE", "WITH", "CLEAR", "DROP", "CREATE", "ADD", "COPY", "MOVE"),
}
# Each trial repair parses the text again.
_MAX_SEARCHED_LENGTH = 200_000
_MAX_REPAIRED_TOKENS, _MAX_QUOTED_LENGTH = 8, 40
# The parser reads this many characters past an error, to compare them with a keyword.
_MAX_LOOKAHEAD = 12

type _Tokens = Sequence[re.Match[str]]
type SyntaxCheck = Callable[[str], Exception | None]


class _Mistake(NamedTuple):
    offset: int
    reason: str


def describe_syntax_error(
    text: str,
    error: Exception,
    prefixes: Collection[str],
    find_error: SyntaxCheck,
    kind: Literal["query", "update"] = "query",
) -> str:
    """Return a message with the line and the column of the mistake in ``text``.

    Args:
        error: What ``find_error`` returned for ``text``.
        prefixes: The prefixes that need no declaration.
        find_error: Parses a text of that ``kind``, and returns its syntax error or None.
    """
    if (reported := _parse_error(text, error)) is None:
        return f"The {kind} is not valid SPARQL: {error}"
    matches = _TOKEN.finditer(text) if len(text) <= _MAX_SEARCHED_LENGTH else ()
    tokens = [token for token in matches if token.lastgroup]
    # In the data of an update, Oxigraph gives another reason for an unknown prefix.
    may_lack_prefix = kind == "update" or "Prefix not found" in reported.reason
    mistake = (
        _find_wrong_start(tokens, _KEYWORDS_BY_KIND[kind])
        or (may_lack_prefix and _find_unknown_prefix(tokens, prefixes))
        or _find_unpaired_symbol(tokens)
        or _find_repair(text, tokens, reported.offset, find_error)
    )
    offset, reason = mistake or reported
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    if mistake:
        return f"The {kind} is not valid SPARQL, at line {line}, column {column}: {reason}."
    message = f"The {kind} is not valid SPARQL, at or just before line {line}, column {column}"
    if "variable that is unbound" in reason:
        return f"{message}: a selected variable must be in GROUP BY, or in an aggregate."
    return f"{message}: {reason}." if reason == "expected BY" else f"{message}."


def _parse_error(text: str, error: Exception) -> _Mistake | None:
    if not (match := _PARSER_ERROR.match(str(error))):
        return None
    line_start = sum(len(line) + 1 for line in text.split("\n")[: int(match[1]) - 1])
    return _Mistake(min(line_start + int(match[2]) - 1, len(text)), match[3])


def _find_wrong_start(tokens: _Tokens, keywords: tuple[str, ...]) -> _Mistake | None:
    for token in tokens:
        word = token[0].upper()
        if word.startswith(keywords):
            break
        if (
            token.lastgroup != "term"
            and word not in ("PREFIX", "BASE", "VERSION")
            and ":" not in word
        ):
            expected = f"{', '.join(keywords[:-1])} or {keywords[-1]}"
            return _Mistake(token.start(), f"expected {expected}, got {_quote_token(token)}")
    return None


def _find_unknown_prefix(tokens: _Tokens, prefixes: Collection[str]) -> _Mistake | None:
    declared, previous = {"_", *prefixes}, ""
    for token in tokens:
        prefix, colon, _ = token[0].partition(":")
        is_name = token.lastgroup == "word" and not token.string.startswith("//", token.end())
        if previous.upper() == "PREFIX":
            declared.add(prefix)
        elif colon and is_name and prefix not in declared:
            names = format_names((f"{name}:" for name in prefixes), len(prefixes))
            reason = f'the prefix "{prefix[:_MAX_QUOTED_LENGTH]}:" is not declared'
            return _Mistake(token.start(), f"{reason}. Known ones are {names}")
        previous = token[0]
    return None


def _find_unpaired_symbol(tokens: _Tokens) -> _Mistake | None:
    openers: list[re.Match[str]] = []
    for token in tokens:
        if token[0] in ('"', "'"):
            return _Mistake(token.start(), "this string is not closed")
        if token[0] in _OPENER_BY_CLOSER.values():
            openers.append(token)
        elif opener := _OPENER_BY_CLOSER.get(token[0]):
            if openers and openers[-1][0] == opener:
                openers.pop()
            elif any(other[0] == opener for other in openers):
                break
            else:
                return _Mistake(token.start(), f'this "{token[0]}" closes nothing')
    return (
        _Mistake(openers[-1].start(), f'this "{openers[-1][0]}" is not closed') if openers else None
    )


def _find_repair(
    text: str, tokens: _Tokens, error_offset: int, find_error: SyntaxCheck
) -> _Mistake | None:
    """Return the one-symbol edit before ``error_offset`` that lets the parser get furthest."""
    best, best_offset = None, error_offset + _MAX_LOOKAHEAD
    for token in [t for t in tokens if t.start() <= error_offset][: -_MAX_REPAIRED_TOKENS - 1 : -1]:
        start, end, quoted = *token.span(), _quote_token(token)
        repairs = [
            (
                f"{text[:end]} {symbol} {text[end:]}",
                _Mistake(end, f'expected "{symbol}" after {quoted}'),
            )
            for symbol in ".;"
        ]
        if token.lastgroup == "symbol" and token[0] not in "{}()[]":
            repairs.append(
                (f"{text[:start]} {text[end:]}", _Mistake(start, f"unexpected {quoted}"))
            )
        repairs.append(
            (f"{text[:end]} ?_ {text[end:]}", _Mistake(end, f"expected a term after {quoted}"))
        )
        for repaired, mistake in repairs:
            if (error := find_error(repaired)) is None:
                return mistake
            if (later := _parse_error(repaired, error)) and later.offset > best_offset:
                best, best_offset = mistake, later.offset
    return best


def _quote_token(token: re.Match[str]) -> str:
    text = token[0][:_MAX_QUOTED_LENGTH].partition("\n")[0]
    return f'"{text}"' if token.lastgroup == "symbol" else text
