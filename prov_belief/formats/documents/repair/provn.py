"""Conversion to PROV-JSON of PROV-N that ``prov`` would reject or truncate.

The parser extends the grammar with what people and older tools write: any characters in a name,
IRIs and strings as names, omitted trailing arguments, bare numbers and booleans, late declarations.
"""

import re
from typing import Any

from prov_belief.errors import ReadError
from prov_belief.formats.documents.relations import OPTIONAL_OBJECT_KEYWORDS
from prov_belief.formats.documents.repair.keywords import (
    JsonObject,
    RecordSyntax,
    add_record,
    find_syntax,
    make_reference,
)
from prov_belief.formats.documents.repair.records import TIME_KEYS, get_lexical_form
from prov_belief.formats.source import Source, quote_excerpt

_WHITESPACE = re.compile(r"(?:\s++|//[^\n\r]*+|/\*.*?\*/)*+", re.DOTALL)
_WORD = re.compile(r"[^\s()<>\[\]{},;\"]++")
_IRI = re.compile(r"<([^<>\n]*+)>")
_STRING = re.compile(r'"""((?:[^"\\]|\\.|"(?!""(?!")))*+)"""|"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_COMMENT_OR_QUOTED = re.compile(
    rf"{_STRING.pattern}|{_IRI.pattern}|(?P<comment>/(?<![\w:/]/)[/*])", re.DOTALL
)
_QUOTED_NAME = re.compile(r"'((?:[^'\\\n]++|\\.)*+)'")
_LANGUAGE = re.compile(r"@([\w-]++)")
# A name extends to the next delimiter, so it may contain spaces and balanced parentheses.
_NAME = re.compile(r"(?:[^\\,;()\[\]{}\"\n\r \t]++|[ \t]++(?!/[/*])|\\.|\([^()\n]*+\))++")
_KEY = re.compile(r"(?:[^\\,;()\[\]{}\"\n\r=]++|\\.)++")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_STRING_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|U000[0-9A-Fa-f]{5}|.)", re.DOTALL)
_ESCAPED_CHARACTERS = dict(zip("tbnrf\"'\\", "\t\b\n\r\f\"'\\", strict=True))
_UNQUOTED_VALUES = {
    "xsd:int": re.compile(r"[+-]?\d{1,9}"),
    "xsd:integer": re.compile(r"[+-]?\d+"),
    "xsd:decimal": re.compile(r"[+-]?\d*\.\d+"),
    "xsd:double": re.compile(r"[+-]?\d*\.?\d+[eE][+-]?\d+"),
    "xsd:boolean": re.compile(r"true|false"),
    "xsd:dateTime": re.compile(r"\d{4}-\d\d-\d\dT.*"),
    "xsd:QName": re.compile(r".*", re.DOTALL),
}
# A prefixed name may contain spaces, except where a missing comma is more likely.
_TWO_NAMES = re.compile(r"^[^:<]*\s|\s([\w.-]+:|-$)")


def has_comment(text: str) -> bool:
    """Return whether the PROV-N ``text`` contains a comment."""
    return any(match["comment"] for match in _COMMENT_OR_QUOTED.finditer(text))


def convert_to_provjson(text: str, source: Source) -> JsonObject:
    """Parse the PROV-N ``text`` of ``source`` leniently."""
    source.note("lenient", "not PROV-N as the prov package knows it; read more leniently.")
    return _ProvNParser(text, source).parse_document()


class _ProvNParser:
    def __init__(self, text: str, source: Source) -> None:
        self._text = text
        self._source = source
        self._position = 0

    def parse_document(self) -> JsonObject:
        word = self._match_token(_WORD)
        has_header = word is not None and word[0] == "document"
        if not has_header:
            self._position = 0
        container = self._parse_container("endDocument" if has_header else None)
        if self._peek_character():
            raise self._make_syntax_error("the end of the file")
        return container

    def _parse_container(self, terminator: str | None) -> JsonObject:
        container: JsonObject = {"prefix": []}
        while terminator or self._peek_character():
            expected = f"a statement or {terminator}" if terminator else "a statement"
            word = self._expect_token(_WORD, expected)[0]
            if word == terminator:
                break
            if word in ("prefix", "default"):
                prefix = self._expect_token(_WORD, "a prefix")[0] if word == "prefix" else word
                container["prefix"].append({prefix: self._expect_token(_IRI, "an <IRI>")[1]})
            elif word == "bundle":
                name = _unescape_name(self._parse_word("a name"))
                add_record(container, "bundle", name, self._parse_container("endBundle"))
            else:
                self._parse_statement(word, container)
        return container

    def _parse_statement(self, word: str, container: JsonObject) -> None:
        start = self._position
        syntax = find_syntax(word)
        if syntax is None and ":" not in word:
            raise self._make_error(f"{quote_excerpt(word)} is not a PROV-N statement", start)
        self._expect_symbol("(")
        identifier, arguments, record = self._parse_arguments()
        if syntax is None:
            # The repair handles an extension as an unknown section.
            add_record(container, word, identifier or "", record)
            return
        if syntax.is_element:
            if identifier or not arguments or arguments[0] is None:
                raise self._make_error(f"{word} must start with a name", start)
            identifier = get_lexical_form(self._check_name(arguments.pop(0), start))
        self._assign_arguments(syntax, arguments, record, start)
        is_binary = not syntax.is_element and syntax.keyword not in OPTIONAL_OBJECT_KEYWORDS
        if is_binary and len(arguments) < 2:
            message = f"{word} needs two arguments or more, got {len(arguments)}"
            raise self._make_error(message, start)
        add_record(container, syntax.keyword, identifier or "", record)

    def _assign_arguments(
        self, syntax: RecordSyntax, arguments: list[Any], record: JsonObject, start: int
    ) -> None:
        """Add the positional ``arguments`` of the statement at offset ``start`` to ``record``."""
        keys = [*syntax.arguments.values(), *syntax.text_arguments]
        if len(arguments) > len(keys):
            message = f"{syntax.keyword} has too many arguments; a comma in a name is written \\,"
            raise self._make_error(message, start)
        for key, value in zip(keys, arguments, strict=False):
            if value is None:
                continue
            if key.startswith("prov:key") or key in syntax.text_arguments:
                record.setdefault(key, []).extend(value if isinstance(value, list) else [value])
                continue
            self._check_name(value, start)
            # With arguments omitted, a time could be taken for a name, or a name for a time.
            if isinstance(value, str) and (key in TIME_KEYS) != bool(_DATE.match(value)):
                role = f"the {key.removeprefix('prov:')} of {syntax.keyword}"
                raise self._make_error(f"{quote_excerpt(value)} cannot be {role}", start)
            record.setdefault(key, []).append(value)

    def _check_name(self, value: Any, start: int) -> Any:
        """Return ``value``, or raise if it is a set or appears to be two names without a comma."""
        if isinstance(value, list):
            raise self._make_error("not valid PROV-N: expected a name, found a {set}", start)
        is_name = isinstance(value, str) and not (_DATE.match(value) or value.startswith("<"))
        if is_name and _TWO_NAMES.search(value):
            message = f"not valid PROV-N: a comma seems to be missing in {quote_excerpt(value)}"
            raise self._make_error(message, start)
        return value

    def _parse_arguments(self) -> tuple[str | None, list[Any], JsonObject]:
        """Parse the identifier, arguments and attributes, through the closing parenthesis."""
        identifier, arguments, attributes = None, [], {}
        while not self._accept_symbol(")"):
            if self._accept_symbol("["):
                attributes = self._parse_attributes()
                self._expect_symbol(")")
                break
            arguments.append(self._parse_argument())
            if len(arguments) == 1 and identifier is None and self._accept_symbol(";"):
                name = self._check_name(arguments.pop(), self._position)
                identifier = get_lexical_form(name or "")
            elif not self._accept_symbol(",") and self._peek_character() != ")":
                raise self._make_syntax_error("',' or ')'")
        return identifier, arguments, attributes

    def _parse_argument(self) -> Any:
        if self._accept_symbol("{"):
            return self._parse_set()
        if self._peek_character() in ('"', "'"):
            return self._parse_value()
        token = self._match_token(_IRI) or self._expect_token(_NAME, "a name, a time or '-'")
        name = token[0].strip()
        return None if name == "-" else _unescape_name(name)

    def _parse_set(self) -> list[Any]:
        """Parse PROV-Dictionary's keys, or its pairs of key and entity."""
        members = []
        while not self._accept_symbol("}"):
            if self._accept_symbol("("):
                key = self._parse_value()
                self._expect_symbol(",")
                entity = self._check_name(self._parse_argument(), self._position)
                members.append({"key": key, "$": entity})
                self._expect_symbol(")")
            else:
                members.append(self._parse_value())
            self._accept_symbol(",")
        return members

    def _parse_attributes(self) -> JsonObject:
        attributes: JsonObject = {}
        while not self._accept_symbol("]"):
            key = _unescape_name(self._expect_token(_KEY, "an attribute or ']'")[0].strip())
            self._expect_symbol("=")
            attributes.setdefault(key, []).append(self._parse_value())
            if not self._accept_symbol(",") and self._peek_character() != "]":
                raise self._make_syntax_error("',' or ']'")
        return attributes

    def _parse_value(self) -> JsonObject:
        if string := self._match_token(_STRING):
            text = _STRING_ESCAPE.sub(_decode_escape, string[1] or string[2] or "")
            if self._accept_symbol("%%"):
                return {"$": text, "type": self._parse_word("a datatype")}
            language = self._match_token(_LANGUAGE)
            return {"$": text, "lang": language and language[1]}
        if name := self._match_token(_QUOTED_NAME):
            return make_reference(_unescape_name(name[1]))
        text = self._parse_word("a value")
        datatype = next(name for name, form in _UNQUOTED_VALUES.items() if form.fullmatch(text))
        return {"$": _unescape_name(text), "type": datatype}

    def _parse_word(self, expected: str) -> str:
        return (self._match_token(_IRI) or self._expect_token(_WORD, expected))[0]

    def _peek_character(self) -> str:
        """Skip white space and comments, and return the next character, or ``""`` at the end."""
        if whitespace := _WHITESPACE.match(self._text, self._position):
            self._position = whitespace.end()
        return self._text[self._position : self._position + 1]

    def _accept_symbol(self, symbol: str) -> bool:
        self._peek_character()
        is_match = self._text.startswith(symbol, self._position)
        self._position += len(symbol) * is_match
        return is_match

    def _expect_symbol(self, symbol: str) -> None:
        if not self._accept_symbol(symbol):
            raise self._make_syntax_error(repr(symbol))

    def _match_token(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._peek_character()
        if match := pattern.match(self._text, self._position):
            self._position = match.end()
        return match

    def _expect_token(self, pattern: re.Pattern[str], expected: str) -> re.Match[str]:
        if match := self._match_token(pattern):
            return match
        raise self._make_syntax_error(expected)

    def _make_syntax_error(self, expected: str) -> ReadError:
        excerpt = self._text[self._position : self._position + 30].partition("\n")[0]
        actual = repr(excerpt) if excerpt else "the end of the file"
        message = f"not valid PROV-N: expected {expected}, found {actual}"
        return self._make_error(message, self._position)

    def _make_error(self, message: str, position: int) -> ReadError:
        return self._source.error(message, self._text.count("\n", 0, position) + 1)


def _unescape_name(text: str) -> str:
    return re.sub(r"\\([=',:;()\[\].-])", r"\1", text) if "\\" in text else text


def _decode_escape(escape: re.Match[str]) -> str:
    """Decode ``escape``, or keep it if PROV-N does not define it, as in a Windows path."""
    code = escape[1]
    if len(code) == 1:
        return _ESCAPED_CHARACTERS.get(code, escape[0])
    return chr(int(code[1:], 16)).encode(errors="replace").decode()
