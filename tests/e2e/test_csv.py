"""Which reading of a CSV file is taken, and what is said where there are two."""

import csv
import io
import json
import random
import re

import pytest
from harness import Reply
from importing import column, import_file, tuples


def case(name, *values):
    return pytest.param(*values, id=name)


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        case("backslashes", 'id,t\n1,"say \\"hi\\" now"\n', "", [(1, 'say "hi" now')]),
        case("path", 'id,t\n1,"C:\\dir\\"\n2,"a\\\\b"\n', "", [(1, "C:\\dir\\"), (2, "a\\\\b")]),
        case("escaped delimiter", "id,t\n1,a\\,b\n2,c\n", "", [(1, "a,b"), (2, "c")]),
        case("apostrophes", "id,t\n1,'a,b'\n2,'it''s'\n", "", [(1, "a,b"), (2, "it's")]),
        case("all in apostrophes", "'id','t'\n'1','a'\n", "", [(1, "a")]),
        case("inches", 'id,t\n1,5" disk\n2,3"\n', "", [(1, '5" disk'), (2, '3"')]),
        case("address", 'id,t\n1,"Main St\nAyr, UK"\n', "", [(1, "Main St\nAyr, UK")]),
        case("space before quote", 'id, t\n1, "a, b"\n', "", [(1, "a, b")]),
        case("comma in header", "item;price, EUR\npen;3,5\n", "--decimal ,", [("pen", 3.5)]),
        case("decimal commas", "id;price\n1;3,5\n2;12,25\n", "--decimal ,", [(1, 3.5), (2, 12.25)]),
        case("found commas", "id;price\n1;3,5\n2;12,25\n", "", [(1, 3.5), (2, 12.25)]),
        case("one column", "v\n3,5\n12,25\n", "", [(3.5,), (12.25,)]),
        case("one column tells", "qty;price\n1.234;3,5\n", "", [(1234, 3.5)]),
        case("found points", "n;price\n1;1.234\n2;3.5\n", "", [(1, 1.234), (2, 3.5)]),
        case("tabs", "name, first\tn\nDoe, J\t1\n", "", [("Doe, J", 1)]),
        case("days", "land,1/22/20,1/23/20\nde,1,2\n", "", [("de", 1, 2)]),
        case("two indexes", ",,v\na,x,1\na,y,2\n", "", [("a", "x", 1), ("a", "y", 2)]),
        case("film", "t,n\nUp,1\nIt,2\nTotal Recall,4\n", "", [("Up", 1), ("It", 2), ("Total Recall", 4)]),
        case("text keeps commas", "t;price\n1,5;3,5\nx;2\n", "", [("1,5", 3.5), ("x", 2)]),
        case("thousands", 'a,b\n"1,234.50","12,000"\n7,8\n', "", [(1234.5, 12000), (7, 8)]),
        case("thin spaces", "a;b\n1\u00a0234,5;x\n", "", [(1234.5, "x")]),
        case("swiss", "a;b\n1'234.50;x\n", "", [(1234.5, "x")]),
        case("addresses", "ip;v\n192.168.100.200;3,5\n", "", [("192.168.100.200", 3.5)]),
        case("rows end in delimiters", "a,b\n1,x,\n2,y,\n", "", [(1, "x"), (2, "y")]),
        case("header ends in one", "a,b,\n1,x\n", "", [(1, "x")]),
        case("years", "land,2024,2025\nde,1,2\n", "", [("de", 1, 2)]),
        case("joined files", "id,t\n1,a\n\ufeffid,t\n2,b\n", "", [(1, "a"), (2, "b")]),
        case("index", ",a\n0,x\n1,y\n", "", [(0, "x"), (1, "y")]),
        case("oil company", "name,land,n\nBP,uk,1\nTotal,fr,1\n", "", [("BP", "uk", 1), ("Total", "fr", 1)]),
        case("one column of lists", "tags\na;b\nc\nd\n", "", [("a;b",), ("c",), ("d",)]),
    ],
)
def test_consistent_reading_is_taken(lake, text, options, rows):
    import_file(lake, "in.csv", text, *options.split())
    assert tuples(lake) == rows


PENS = [("pen", 2), ("ink", 3)]
STRAY = 'id\tt\n1\t"Open\n2\tx\n3\t5"\n'
QTY = "id;qty\n1;1.234\n2;987\n"
TOTAL = "item,qty\npen,2\nink,3\nTotal,5\n"


# What the message must say, an option that it advises, and the rows with that.
@pytest.mark.parametrize(
    ("content", "says", "advice", "rows"),
    [
        case("stray quotes", STRAY, "line 2", "--quote none", [(1, '"Open'), (2, "x"), (3, '5"')]),
        case("real quotes", STRAY, "line 2", '--quote "', [(1, "Open\n2\tx\n3\t5")]),
        case("stray with commas", 'n,t\n1,"a\n2,b"\n', "line 2", "--quote none", [(1, '"a'), (2, 'b"')]),
        case("text after quote", 'n,t\n1,"Big" Ben\n', "text follows", "--quote none", [(1, '"Big" Ben')]),
        case("open quote", 'n,t\n1,"a\n2,b\n', "never closed", "--quote none", [(1, '"a'), (2, "b")]),
        case("apostrophes", "n,t\n1,'a'\n", "'a'", "--quote '", [(1, "a")]),
        case(
            "two delimiters", "item;price, EUR\npen;3,5\n", '";" or by ","', "--delimiter ;", [("pen", 3.5)]
        ),
        case("thousands", QTY, "`1.234`", "--thousands .", [(1, 1234), (2, 987)]),
        case("decimal comma", QTY, "line 2", "--decimal ,", [(1, 1234), (2, 987)]),
        case("decimal point", QTY, "line 2", "--decimal .", [(1, 1.234), (2, 987)]),
        case("quoted thousands", 'n,v\n1,"1,234"\n', "`1,234`", "--thousands ,", [(1, 1234)]),
        case("list", 'n,v\n1,"3,5"\n', "`3,5`", "--decimal .", [(1, "3,5")]),
        case("units", "item,qty\n-,kg\npen,2\nink,3\n", "(--header-rows) to 2,", "--header-rows 2", PENS),
        case(
            "no header", "1,Ann,3.5\n2,Bob,4.5\n", "line 1", "--no-header", [(1, "Ann", 3.5), (2, "Bob", 4.5)]
        ),
        case("only numbers", "1,2\n3,4\n", "line 1", "--no-header", [(1, 2), (3, 4)]),
        case("numbered header", "0,1\n3,4\n", "line 1", "--header", [(3, 4)]),
        case("total", TOTAL, "(--skip-footer) to 1,", "--skip-footer 1", PENS),
        case("average", TOTAL + "Average,2.5\n", "to 2,", "--skip-footer 2", PENS),
        case("phrase", TOTAL.replace("Total", "All items"), "to 1,", "--skip-footer 1", PENS),
        case("currency", "t,n,c\na,2,EUR\nTotal,2,EUR\n", "to 1,", "--skip-footer 1", [("a", 2, "EUR")]),
        case("dated title", "Stock,2026-01-05\nitem,qty\npen,2\nink,3\n", "to 1,", "--skip-rows 1", PENS),
        case("names", "name\nDoe, J\nRoe, K\n", "one column", "--delimiter tab", [("Doe, J",), ("Roe, K",)]),
        case("one year", "Ann,2000\nBob,3500\n", "line 1", "--no-header", [("Ann", 2000), ("Bob", 3500)]),
        case("codes", "001,Ann\n002,Bob\n", "line 1", "--no-header", [("001", "Ann"), ("002", "Bob")]),
        case("point elsewhere", "qty;v\n1.234;1.5\n", "`1.234`", "--thousands .", [(1234, "1.5")]),
        case(
            "stray beside quotes",
            'n\tt\n0\t"Hi"\n1\t"a\n2\tb"\n',
            "line 3",
            "--quote none",
            [(0, '"Hi"'), (1, '"a'), (2, 'b"')],
        ),
        case("total is data", TOTAL, "to 0", "--skip-footer 0", [*PENS, ("Total", 5)]),
        case("bare sum", "item,qty\npen,2\nink,3\n,5\n,\n\n", "to 1,", "--skip-footer 1", PENS),
        case("total and note", TOTAL + "\nAs of March,\n", "to 3,", "--skip-footer 3", PENS),
        case("note", "item,qty\npen,2\nink,3\n,\nSource: shop,\n", "to 1,", "--skip-footer 1", PENS),
        case("count", "item,qty\npen,2\nink,3\n(2 rows)\n", "line 4", "--skip-footer 1", PENS),
        case("title", "Stock\n\nitem;qty\npen;2\nink;3\n", "(--skip-rows) to 2,", "--skip-rows 2", PENS),
        case("details", "Made by,shop\n\nitem,qty\npen,2\nink,3\n", "to 2,", "--skip-rows 2", PENS),
        case(
            "comments",
            "# Stock\n# by item, in pieces\nitem,qty\npen,2\nink,3\n",
            "to 2,",
            "--skip-rows 2",
            PENS,
        ),
        case("groups", "Stock,Stock\nitem,qty\npen,2\nink,3\n", "to 1,", "--skip-rows 1", PENS),
        case("windows", "t\nZoë €\n".encode("cp1252"), "line 2", "--encoding windows-1252", [("Zoë €",)]),
        case("utf-16", "t\tn\nZoë\t1\n".encode("utf-16"), "utf-16", "--encoding utf-16", [("Zoë", 1)]),
    ],
)
def test_advice_for_ambiguous_file_is_right(lake, content, says, advice, rows):
    error = import_file(lake, "in.csv", content, status=1)
    assert all(words in error for words in ("in.csv", says, advice.split()[0])), error
    lake.tarn("import", "in.csv", "--table", "db.t", *advice.split())
    assert tuples(lake) == rows


@pytest.mark.parametrize(
    ("last", "says"),
    [
        ("Total\t7", "--skip-footer"),
        ('x\t"a\ny\tb"', "--quote"),
        ('x\t"say \\"hi\\""', "--escape"),
        ("x\t1,234", "--thousands"),
    ],
)
def test_doubt_at_the_end_of_a_large_file_is_named(lake, last, says):
    error = import_file(
        lake, "in.tsv", "t\tn\n" + "abcdefgh\t1\n" * 600_000 + last + "\n\t\n" * 200_000, status=1
    )
    assert "line 600002" in error
    assert says in error


def test_skipping_past_the_header_is_no_empty_file(lake):
    assert "no header below line 5" in import_file(lake, "in.csv", TOTAL, "--skip-rows", 5, status=1)


def test_footer_of_a_large_file_is_skipped(lake):
    import_file(lake, "in.csv", "t,n\n" + "abc,1\n" * 300_000 + "note\n" * 100_000, "--skip-footer", 100_000)
    assert lake.column("SELECT sum(n) FROM db.t") == [300_000]


@pytest.mark.parametrize("seed", range(6))
def test_what_python_writes_comes_back(lake, seed):
    pick = random.Random(seed)
    dialect = {"delimiter": pick.choice(",;\t|"), "lineterminator": pick.choice(["\n", "\r\n"])}
    dialect |= [{"quoting": csv.QUOTE_NONNUMERIC}, {"escapechar": "\\", "doublequote": False}][seed % 2]
    pieces = ['"', "'", "\\", ",", ";", "\t", "|", "\n", "\r\n", " ", "é", "abc"]
    rows = [(n, "x" + "".join(pick.choices(pieces, k=pick.randrange(9)))) for n in range(40_000)]
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([("n", "t"), *rows])
    import_file(lake, "in.csv", out.getvalue(), *(["--quote", '"'] if seed % 2 else []))
    assert sorted(tuples(lake)) == rows


BROKEN = [
    ("csv", "id,t\n1,a\n2,b,c\n3,d\n", "2,b,c", "3 cells"),
    ("csv", "id,t\n1,a\n2\n3,d\n", "2", "1 cell"),
    ("csv", 'id,t\n1,a\n2,"b\n3,"d"\n', '2,"b', "quote"),
    ("jsonl", '{"id": 1}\n\n{"id": 2, "t": "b\n{"id": 3}\n', '{"id": 2, "t": "b', "JSON"),
    ("jsonl", '{"id": 1}\n\n{"id": 2}, {"id": 2}\n{"id": 3}\n', '{"id": 2}, {"id": 2}', "JSON"),
]


@pytest.mark.parametrize("by", ["files", "http"])
@pytest.mark.parametrize(("form", "text", "line", "reason"), BROKEN)
def test_broken_line_is_a_reject(lake, api, by, form, text, line, reason):
    api.serve(text.encode())
    source = {"http": {"url": api.url}} if by == "http" else {"files": lake.write("in", text.encode()).name}
    lake.pipeline("p", {"source": source | {"format": form}, "table": {"name": "db.t", "max_rejects": 5}})
    lake.tarn("run", "p")
    assert column(lake, "id") == [1, 3]
    [reject] = lake.sql("FROM db.t_rejects")
    assert (json.loads(reject["record"]), reject["_position"]) == (line, 3)
    assert reason in reject["reason"]


def test_open_quote_in_a_large_file_costs_one_line(lake):
    import_file(lake, "in.csv", 'id,t\n1,"a\n' + "2,abcdefgh\n" * 500_000, "--max-rejects", 1)
    assert lake.column("SELECT count(*) FROM db.t UNION ALL SELECT count(*) FROM db.t_rejects") == [
        500_000,
        1,
    ]


def test_too_many_broken_lines_publish_nothing(lake):
    assert "line 3" in import_file(lake, "in.csv", "a,b\n1,2\n3\n4\n5,6\n", "--max-rejects", 1, status=1)
    assert "db.t" not in [table["name"] for table in lake.json("tables")]


@pytest.mark.parametrize("bad", [b'{"id": 1}\n{"id', b"Too busy\n"])
def test_answer_that_is_cut_short_or_no_data_is_asked_for_again(lake, api, bad):
    api.handler = lambda request: bad if len(api.requests) == 1 else b'{"id": 1}\n{"id": 2}\n'
    source = {"http": {"url": api.url, "retry": {"backoff": "1ms"}}, "format": "jsonl"}
    lake.pipeline("p", {"source": source, "table": {"name": "db.t", "max_rejects": 5}})
    lake.tarn("run", "p")
    assert column(lake, "id") == [1, 2]


@pytest.mark.parametrize(
    "message", [b"Rate limit exceeded", b"Forbidden\n", b"Sorry, try again later.", b"Error:\nno key"]
)
def test_message_does_not_pass_for_an_empty_export(lake, api, message):
    source = {"http": {"url": api.url, "retry": {"attempts": 1}}, "format": "csv"}
    lake.pipeline("p", {"source": source, "table": {"name": "db.t", "mode": "overwrite"}})
    api.serve(b"id,first name\n1,a\n")
    lake.tarn("run", "p")
    api.serve(message)
    assert "is a message" in lake.error("run", "p")
    assert column(lake, "id") == [1]
    api.serve(b"id,first name\n")
    lake.tarn("run", "p")
    assert column(lake, "id") == []


def test_message_that_means_no_rows_is_skipped_as_the_error_advises(lake, api):
    api.serve(b"Error:\nno data for today")
    http = {"url": api.url, "retry": {"attempts": 1}}
    table = {"name": "db.t", "columns": {"id": "long"}}
    lake.pipeline("p", {"source": {"http": http, "format": "csv"}, "table": table})
    assert "`do: skip`" in lake.error("run", "p")
    http["rules"] = [{"status": 200, "body_has": "no data", "do": "skip"}]
    lake.pipeline("p", {"source": {"http": http, "format": "csv"}, "table": table})
    lake.tarn("run", "p")
    assert column(lake, "id") == []


@pytest.mark.parametrize(
    ("odd", "option"),
    [
        (TOTAL, "--skip-footer 1"),
        ("Stock\nitem,qty\npen,x\n", "--skip-rows 1"),
        ("item,qty\né,x\n", "--encoding latin1"),
    ],
)
def test_option_that_does_not_suit_another_file_is_pointed_out(lake, odd, option):
    lake.write("in/a.csv", odd.encode("latin-1"))
    lake.write("in/b.csv", "item,qty\ncafé,y\nmug,z\n")
    said = lake.tarn("import", "in", "--table", "db.t", *option.split()).stderr
    assert re.findall(r"(\w)\.csv: .*\((--[a-z-]+)\)", said) == [("b", option.split()[0])]


def test_charset_that_the_bytes_belie_is_not_followed(lake, api):
    headers = {"Content-Type": "application/json; charset=ISO-8859-1"}
    lake.pipeline("p", {"source": {"http": {"url": api.url, "retry": {"attempts": 1}}}, "table": "db.t"})
    api.serve(Reply('[{"t": "Zoë €"}]'.encode(), headers=headers))
    assert "looks like UTF-8" in lake.error("run", "p")
    api.serve(Reply('[{"t": "Zoë €"}]'.encode("cp1252"), headers=headers))
    lake.tarn("run", "p")
    assert tuples(lake) == [("Zoë €",)]


def test_every_option_has_its_key(lake):
    lake.write("in.csv", "Stock\nt^n\n~Zoë^!~~^1 234,5\nx^k.A.\nend\n".encode("cp1252"))
    options = {"delimiter": "^", "quote": "~", "escape": "!", "decimal": ",", "thousands": "space"}
    options |= {"skip_rows": 1, "skip_footer": 1, "null_values": ["k.A."], "encoding": "windows-1252"}
    lake.pipeline("p", {"source": {"files": "in.csv", "csv": options}, "table": "db.t"})
    lake.tarn("run", "p")
    assert tuples(lake) == [("Zoë^~", 1234.5), ("x", None)]


def test_characters_at_the_edge_of_a_read_are_converted(lake):
    import_file(lake, "in.csv", ("t\n" + "表ソ🦀\n" * 100_000).encode("gb18030"), "--encoding", "gb18030")
    assert lake.sql("SELECT t, count(*) n FROM db.t GROUP BY t") == [{"t": "表ソ🦀", "n": 100_000}]


@pytest.mark.parametrize(
    ("content", "encoding", "status", "says"),
    [
        (b"t\na\n", "klingon", 2, "`klingon` is unknown"),
        (b"t\na\n", "ascii//IGNORE", 2, "is unknown"),
        (b"t\na\n\x81\n", "windows-1252", 1, "line 3"),
        ("t\nZoë\n".encode("utf-8-sig"), "windows-1252", 1, "byte order mark"),
    ],
)
def test_wrong_encoding_is_named(lake, content, encoding, status, says):
    assert says in import_file(lake, "in.csv", content, "--encoding", encoding, status=status)


@pytest.mark.parametrize(
    ("form", "text"), [("csv", "t\nZoë\n"), ("json", '[{"t": "Zoë"}]'), ("xml", "<a><b><t>Zoë</t></b></a>")]
)
@pytest.mark.parametrize(
    ("sent", "said", "given"), [("utf-16", "UTF-16", None), ("utf-8", "latin1", "utf-8")]
)
def test_response_is_read_in_its_charset_unless_the_user_names_one(lake, api, form, text, sent, said, given):
    api.serve(Reply(text.encode(sent), headers={"Content-Type": f'text/{form}; Charset="{said}"'}))
    source = {"http": {"url": api.url}, "format": form} | ({"encoding": given} if given else {})
    lake.pipeline("p", {"source": source, "table": "db.t"})
    lake.tarn("run", "p")
    lake.tarn("replay", "p")
    assert tuples(lake) == [("Zoë",)]
    assert [
        path.read_bytes() for path in lake.raw("**/page-*." + form) if path.parent.name != "_receipts"
    ] == [text.encode(sent)]
