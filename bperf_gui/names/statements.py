"""Reduces an SQL statement to its text without literals and comments."""

import contextlib
import functools
import itertools
import re

from sqlglot.dialects.mysql import MySQL
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import TokenError
from sqlglot.tokens import Token, TokenType

from bperf_gui.names.brief import without_columns
from bperf_gui.support.thresholds.names import LONGEST_NAME

OTHER = "(another statement)"

_KEPT_WHOLE = re.compile(
    r"select|insert|update|delete|with|replace|merge|call|execute|prepare|values|table|lock|unlock|truncate|"
    r"vacuum|analyze|refresh|copy|explain|declare|fetch|begin|start|commit|rollback|end|abort",
    re.IGNORECASE,
)
# These can hold a value or a user's name without quotes.
_FIRST_WORD_ONLY = re.compile(
    r"set|reset|show|use|do|create|alter|drop|rename|grant|revoke|comment|savepoint|release|listen|unlisten|"
    r"notify|discard|deallocate|close|move|describe|flush|kill|reindex|cluster|checkpoint|optimize|load|xa",
    re.IGNORECASE,
)
_STARTS = re.compile(
    rf"[\s(]{{0,200}}(/\*|--|({_KEPT_WHOLE.pattern}|{_FIRST_WORD_ONLY.pattern})\b)".encode(), re.IGNORECASE
)
# A setting of the server decides whether this ends a string, so what follows could be inside one.
_ESCAPED_QUOTE = re.compile(r"\\['\"]")
_NUMBER = re.compile(rb"(?<![\w$])\d+\b")
_IDENTIFIER = re.compile(r"[^\W\d][\w$]{0,63}")
_NUMBERED = re.compile(r"(?:([^\W\d_]+)\d{2,}|(?:[^\W\d_]*\d){2}[^\W_]*)(?![^\W_])")
_OPERATOR = re.compile(r"[A-Za-z_ ]+|[^\w\s'\"`]{1,4}")
_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\$\?", "?"),
        (r"([=<>(,\[] ?)[-+] ?\?", r"\1?"),
        (r"(?i)(\bin ?\(|\barray ?\[)\?(?:::\w+)?(?:, ?\?(?:::\w+)?)*(?=[)\]])", r"\1…"),
        (r"(?i)(\bvalues ?\([^()]*\))(?:, ?\([^()]*\)?)+", r"\1, …"),
    )
]


# sqlglot would take all that follows CALL or REPLACE for one string.
class _PostgresTokenizer(Postgres.Tokenizer):
    COMMANDS = set()  # noqa: RUF012


class _MySqlTokenizer(MySQL.Tokenizer):
    COMMANDS = set()  # noqa: RUF012


def starts_like_sql(text: bytes) -> bool:
    return bool(_STARTS.match(text))


def statement_name(text: bytes, is_mysql: bool = False) -> str:
    """`text` may be cut anywhere."""
    return _reduced(_NUMBER.sub(b"0", text), is_mysql)  # Most statements then come from the cache.


@functools.lru_cache(maxsize=1024)
def _reduced(text: bytes, is_mysql: bool) -> str:
    whole = text.decode(errors="replace")
    sql = _ESCAPED_QUOTE.split(whole, maxsplit=1)[0]
    tokenizer = _MySqlTokenizer("mysql") if is_mysql else _PostgresTokenizer("postgres")
    is_cut = True
    with contextlib.suppress(TokenError):  # An unclosed string or comment: the tokens before it remain.
        tokenizer.tokenize(sql)
        is_cut = len(sql) < len(whole)
    groups = itertools.groupby(tokenizer.tokens, lambda token: token.token_type == TokenType.SEMICOLON)
    statements = (_statement(list(tokens)) for is_separator, tokens in groups if not is_separator)
    name = "; ".join(statement for statement, _ in itertools.groupby(statements)) or OTHER
    if len(name) > LONGEST_NAME:
        name = without_columns(name)
    if len(name) > LONGEST_NAME or (is_cut and not name.endswith(("…", OTHER))):
        return f"{name[:LONGEST_NAME]} …"
    return name


def _statement(tokens: list[Token]) -> str:
    first = next((token for token in tokens if token.token_type != TokenType.L_PAREN), tokens[0])
    verb = "" if _is_literal(first) else first.text.partition(" ")[0]
    if _FIRST_WORD_ONLY.fullmatch(verb):
        return f"{verb} …"
    if not _KEPT_WHOLE.fullmatch(verb):
        return OTHER
    text = _word(tokens[0], tokens[0])
    for before, token in itertools.pairwise(tokens):
        if token.start > before.end + 1:
            text += " "
        elif _is_literal(before) and _IDENTIFIER.fullmatch(token.text):
            continue  # The rest of `12ab`.
        text += _word(token, before)
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return " ".join(text.split()).replace("( ", "(").replace(" )", ")")


def _is_literal(token: Token) -> bool:
    return token.token_type == TokenType.NUMBER or token.token_type.name.endswith("STRING")


def _word(token: Token, before: Token) -> str:
    kind = token.token_type
    if kind in (TokenType.TRUE, TokenType.FALSE) and before.token_type not in (TokenType.IS, TokenType.NOT):
        return "?"
    if kind == TokenType.HINT:
        return ""
    if _is_literal(token):
        return "?"
    if _IDENTIFIER.fullmatch(token.text):
        # A tenant's schema, a partition or a cursor has an id in its name.
        return _NUMBERED.sub(lambda found: f"{found[1] or ''}?", token.text)
    is_plain = kind not in (TokenType.IDENTIFIER, TokenType.VAR) and _OPERATOR.fullmatch(token.text)
    return token.text if is_plain else "?"
