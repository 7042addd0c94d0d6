import pytest

from bperf_gui.names.brief import brief
from bperf_gui.names.statements import OTHER, statement_name

DJANGO = (
    'SELECT "orders"."id", "orders"."email" FROM "orders" '
    """WHERE UPPER("orders"."email"::text) = UPPER('SECRET@example.com') LIMIT 21"""
)
POSTGRES = {
    "update stock\n  set n = n - 1 where id = -7;": "update stock set n = n - ? where id = ?",
    "/* SECRET */ select $$SECRET$$, $a$SECRET$a$, E'SECRET' -- SECRET": "select ?, ?, ?",
    "select $1, 1.5e3, true, b is true": "select ?, ?, ?, b is true",
    "select 1 from t where a in ('SECRET', 'b')": "select ? from t where a in (…)",
    "insert into t (a, b) values (1, 'SECRET'), (2, 'x')": "insert into t (a, b) values (?, ?), …",
    "select a from t where b = 'x\\' SECRET \\' y'": "select a from t where b = …",
    'select "SECRET@example.com" from tenant_4711.t1': "select ? from tenant_?.t1",
    "begin; call pay('SECRET'); commit": "begin; call pay(?); commit",
    "create user SECRET password 'SECRET'": "create …",
    "SET app.key = SECRET": "SET …",
    "SECRET": OTHER,
    "": OTHER,
}
MYSQL = {
    "select \"SECRET\", _utf8'SECRET', 0xff from `t` # SECRET": "select ?, _utf8?, ? from t",
    "replace /*+ SECRET */ into t values ('SECRET')": "replace into t values (?)",
}


@pytest.mark.parametrize("text", [*POSTGRES, *MYSQL])
def test_literals_and_comments_go_wherever_the_statement_is_cut(text):
    assert statement_name(text.encode(), text in MYSQL) == (POSTGRES | MYSQL)[text]
    for cut in range(len(text)):
        assert "SEC" not in statement_name(text[:cut].encode(), text in MYSQL)


def test_a_brief_name_keeps_the_table_and_the_condition():
    assert (
        brief(statement_name(DJANGO.encode())) == "SELECT … FROM orders WHERE UPPER(email) = UPPER(?) LIMIT ?"
    )
    assert brief("DELETE /static/app.js") == "DELETE /static/app.js"
    assert len(brief(statement_name(b"select " + b"a, " * 5000 + b"b from t where c = 1"))) < 40
