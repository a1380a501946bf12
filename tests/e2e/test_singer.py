"""`source.command` with a scripted Singer tap. Real taps are in tests/stack/test_singer_taps.py."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from backing_up import restore
from crawling import assert_nothing_published
from harness import wait_for
from programs import FAIL, SECRET, Tap, act, files_with, record, state, stream

GONE = "2026-01-01T00:00:00Z"
INTEGER, STRING, NUMBER = ({"type": ["null", name]} for name in ("integer", "string", "number"))
TIME = STRING | {"format": "date-time"}


@pytest.fixture
def tap(lake):
    return Tap(lake)


def tables(lake):
    return sorted(table["name"] for table in lake.json("tables") if table["name"].startswith("crm."))


def types(lake, table="crm.items"):
    return {f.name: str(f.field_type) for f in lake.iceberg(table).schema().fields if f.name[0] != "_"}


def many(count):
    """Records of 1 kB."""
    message = json.dumps(record(id=0, v="x" * 1000)).replace('"id": 0', '"id": %d')
    return act(f"for n in range({count}): print({message!r} % n)")


class TestStreams:
    def test_each_is_synced_alone_with_its_own_state(self, lake, tap):
        tap.streams = [stream("items"), stream("DealNotes")]
        messages = record(id=1, v="a"), record("DealNotes", id=2, v="b")
        tap.run(*messages, act("print(json.dumps({'type': 'STATE', 'value': {'of': chosen[0]['stream']}}))"))
        assert (tap.values(), tap.values("crm.deal_notes")) == ([(1, "a")], [(2, "b")])
        assert tap.discoveries() == 1
        tap.run()
        last = sorted((call["streams"], call["state"]) for call in tap.calls()[-2:])
        assert last == [(["DealNotes"], {"of": "DealNotes"}), (["items"], {"of": "items"})]

    @pytest.mark.parametrize(
        ("streams", "loaded"),
        [
            (["items", "deal*"], ["deal_notes", "deals", "items"]),
            ({"deal*": False}, ["items", "users"]),
            ({"deal*": None, "deals": False}, ["deal_notes"]),
        ],
    )
    def test_selection(self, lake, tap, streams, loaded):
        names = ["items", "deals", "deal_notes", "users"]
        tap.streams = [stream(name) for name in names]
        tap.define(streams=streams)
        tap.run(*(record(name, id=1) for name in names))
        assert tables(lake) == [f"crm.{name}" for name in loaded]
        assert sorted(call["streams"][0] for call in tap.calls()[1:]) == loaded

    def test_a_name_that_the_tap_lacks(self, tap):
        tap.define(streams=["itemz"])
        assert "no stream `itemz`" in tap.run(status=2).stderr

    def test_a_streams_run_discovers_once_a_slot_and_after_an_edit(self, lake, tap):
        tap.define(schedule="@yearly")
        tap.run(record(id=1), name="crm.items")
        tap.run(record(id=1), name="crm.items", options=["--recrawl"])
        lake.tarn("validate")
        assert tap.discoveries() == 1
        tap.define({"config": {"region": "eu"}}, schedule="@yearly")
        tap.run(record(id=1), name="crm.items", options=["--recrawl"])
        assert tap.discoveries() == 2

    def test_one_is_added_and_then_gone(self, lake, tap):
        tap.run(record(id=1, v="a"), state({"at": 1}))
        tap.streams.append(stream("users"))
        tap.run(record("users", id=5, v="u"))
        assert tap.states() == [None, {"at": 1}, None]
        tap.streams.pop()
        assert "no longer has the stream users" in tap.run(record(id=2, v="b"), status=1).stderr
        assert (tap.values(), tap.values("crm.users")) == ([(1, "a"), (2, "b")], [(5, "u")])
        tap.define(streams={"users": False})
        tap.run()

    def test_a_tap_with_no_discovery(self, tap):
        tap.streams = [stream("items"), stream("users")]
        tap.define({"discover": False})
        tap.run(record(id=1, v="a"), record("users", id=5, v="u"), record(id=1, v="b"), state({"at": 1}))
        tap.run(record(id=2, v="c"))
        assert (tap.values(), tap.values("crm.users")) == ([(1, "b"), (2, "c")], [(5, "u")])
        assert tap.states()[-1] == {"at": 1}
        assert not {"--discover", "--catalog"} & {flag for call in tap.calls() for flag in call["arguments"]}

    def test_an_old_tap_and_the_users_metadata(self, tap):
        tap.define({"catalog_flag": "--properties", "metadata": {"replication-method": "LOG_BASED"}})
        tap.run(record(id=1))
        [entry] = tap.calls()[-1]["properties"]["streams"]
        assert entry["metadata"][0]["metadata"]["replication-method"] == "LOG_BASED"
        assert entry["schema"]["selected"]


class TestSchemas:
    def test_types_are_declared(self, lake, tap):
        properties = {
            "id": {"type": "integer"},
            "zip": STRING,
            "looksLikeTime": STRING,
            "at": TIME,
            "day": STRING | {"format": "date"},
            "maybe": {"anyOf": [TIME, {"type": "null"}]},
            "either": {"anyOf": [INTEGER, STRING]},
            "price": NUMBER | {"multipleOf": 0.01},
            "ratio": NUMBER,
            "exact": NUMBER,
            "huge": INTEGER | {"maximum": 2**64},
            "never": {"type": ["null", "boolean"]},
            "owner": {"type": "object", "properties": {"since": TIME, "score": NUMBER}},
            "lines": {"type": "array", "items": {"type": "object", "properties": {"sku": STRING}}},
        }
        tap.streams = [stream(properties=properties)]
        fields = {
            "id": 1,
            "zip": "01234",
            "looksLikeTime": GONE,
            "at": GONE,
            "day": "2026-01-02",
            "maybe": GONE,
        }
        fields |= {
            "either": 7,
            "price": "PRICE",
            "ratio": 1,
            "exact": 2**53 + 1,
            "huge": 2**64 - 1,
            "extra": 3,
        }
        fields |= {"owner": {"since": GONE, "score": 2, "more": True}, "lines": [{"sku": 12}]}
        digits = "12345678901234567890.12"
        tap.run(json.dumps(record(**fields)).replace('"PRICE"', digits))
        time = datetime(2026, 1, 1, tzinfo=UTC)
        assert lake.rows("crm.items") == [
            {
                "id": 1,
                "zip": "01234",
                "looks_like_time": GONE,
                "at": time,
                "day": date(2026, 1, 2),
                "maybe": time,
                "either": 7,
                "price": Decimal(digits),
                "ratio": 1,
                "exact": str(2**53 + 1),
                "huge": 2**64 - 1,
                "never": None,
                "owner": {"since": time, "score": 2, "more": True},
                "lines": [{"sku": "12"}],
                "extra": 3,
            }
        ]
        found = types(lake)
        assert (found["ratio"], found["price"], found["never"]) == ("double", "decimal(38, 2)", "boolean")

    def test_the_file_overrules_the_schema(self, lake, tap):
        tap.define(table={"name": "crm.items", "columns": {"v": "decimal(9,2)"}})
        tap.run(record(id=1, v="1.50"))
        assert tap.values() == [(1, Decimal("1.50"))]

    def test_a_value_against_its_type_is_rejected(self, lake, tap):
        assert "id" in tap.run(record(id="one"), status=1).stderr
        assert tables(lake) == []

    @pytest.mark.parametrize(
        ("schemas", "values", "expected", "needs_replay"),
        [
            ((INTEGER, NUMBER), (1, 2.5), (1, 2.5), False),
            ((NUMBER, INTEGER), (1.5, 2), (1.5, 2), False),
            ((STRING, INTEGER), ("one", 2), ("one", "2"), False),
            ((INTEGER, STRING), (1, "two"), ("1", "two"), True),
            ((NUMBER | {"multipleOf": 0.1}, NUMBER | {"multipleOf": 0.01}), (1.5, 2.25), (1.5, 2.25), True),
        ],
        ids=["to number", "to integer", "from string", "to string", "to more digits"],
    )
    def test_a_schema_that_changes_between_runs(self, lake, tap, schemas, values, expected, needs_replay):
        def send(number, more, status=0):
            own = {"v": schemas[number > 0]}
            lines = {"type": "array", "items": {"type": "object", "properties": own}}
            tap.streams = [stream(properties={"id": INTEGER, **own, "lines": lines, **more})]
            v = values[number > 0]
            return tap.run(record(id=number, v=v, lines=[{"v": v}]), status=status).stderr

        send(0, {"old": STRING})
        assert ("tarn replay" in send(1, {"new": TIME}, status=int(needs_replay))) == needs_replay
        lake.tarn("replay", "crm")
        send(2, {"new": TIME})
        found = sorted((row["id"], row["v"], row["lines"]) for row in lake.rows("crm.items"))
        assert found == [(n, v, [{"v": v}]) for n, v in enumerate([*expected, expected[1]])]
        assert (types(lake)["old"], types(lake)["new"]) == ("string", "timestamptz")

    def test_a_child_table_has_the_types_of_its_elements(self, lake, tap):
        element = {"type": "object", "properties": {"sku": STRING, "count": NUMBER, "any": {}}}
        tap.streams = [stream(properties={"id": INTEGER, "lines": {"type": "array", "items": element}})]
        tap.define(table={"name": "crm.items", "children": {"lines": {"records": "lines"}}})
        tap.run(record(id=1, lines=[{"sku": 12, "count": 1, "any": True}]))
        [child] = set(tables(lake)) - {"crm.items"}
        assert types(lake, child).items() >= {"sku": "string", "any": "boolean"}.items()

    def test_keys_with_odd_spellings(self, lake, tap):
        key = ["Account ID", "line.no", "orderId"]
        tap.streams = [stream(key=key, properties=dict.fromkeys(key, INTEGER) | {"v": STRING})]

        def line(number, v):
            return record(**dict(zip(key, (1, number, 3), strict=True)), v=v)

        tap.run(line(1, "a"), line(2, "b"))
        tap.run(line(2, "c"))
        rows = sorted(tuple(row.values()) for row in lake.rows("crm.items"))
        assert rows == [(1, 1, 3, "a"), (1, 2, 3, "c")]


class TestModes:
    @pytest.mark.parametrize("declared", [{}, {"_sdc_deleted_at": TIME}], ids=["undeclared", "declared"])
    def test_updates_and_deletes(self, tap, declared):
        tap.streams = [stream(properties={"id": INTEGER, "v": STRING} | declared)]
        tap.run(*(record(id=n, v="a") for n in (1, 2, 3)))
        tap.run(
            record(id=1, v="b", _sdc_deleted_at=None),
            record(id=2, _sdc_deleted_at=GONE),
            record(id=3, _sdc_deleted_at=GONE),
            record(id=3, v="back"),
            record(id=4, v="brief"),
            record(id=4, _sdc_deleted_at=GONE),
        )
        assert tap.values() == [(1, "b"), (3, "back")]

    def test_a_first_delete_after_many_records(self, lake, tap):
        tap.run(many(12_000), record(id=7, _sdc_deleted_at=GONE))
        ids = sorted(row["id"] for row in lake.rows("crm.items", selected_fields=("id",)))
        assert ids == [n for n in range(12_000) if n != 7]

    @pytest.mark.parametrize("key", [["id"], []], ids=["keyed", "keyless"])
    def test_a_full_table_equals_its_last_sync(self, tap, key):
        tap.streams = [stream(key=key, forced_replication_method="FULL_TABLE")]
        tap.run(record(id=1, v="a"), record(id=2, v="a"), state({"at": 2}))
        tap.run(record(id=2, v="b"), record(id=3, v="b"))
        assert (tap.values(), tap.states()) == ([(2, "b"), (3, "b")], [None, None])

    def test_a_database_table_with_no_replication_key_is_a_full_table(self, tap):
        # As the SQL taps of Meltano's SDK describe one.
        tap.streams = [
            stream(key=[], forced_replication_method="") | {"replication_method": "", "is_view": False}
        ]
        tap.run(record(id=1, v="a"), state({}))
        tap.run(record(id=2, v="b"), state({}))
        assert tap.values() == [(2, "b")]

    def test_repeats_of_a_keyless_stream_are_left_out(self, tap):
        tap.streams = [stream(key=[], valid_replication_keys=["id"])]
        first, tie, late = record(id=1, v="a"), record(id=2, v="tie"), record(id=0, v="late")
        tap.run(first, first, tie, state({"at": 2}), late)
        tap.run(tie, tie, late, record(id=3, v="c"), state({"at": 3}))
        tap.run()
        tap.run(record(id=3, v="c"))
        assert tap.values() == [(0, "late"), (1, "a"), (1, "a"), (2, "tie"), (2, "tie"), (3, "c")]


class TestState:
    def test_it_is_passed_on_as_it_came(self, tap):
        value = {"bookmarks": {"items": {"lsn": 2**70, "name": "naïve"}}, "currently_syncing": None}
        tap.run(record(id=1), state({"old": 1}), state(value))
        tap.run()
        tap.run(state({}))
        tap.run()
        assert tap.states() == [None, value, value, {}]

    @pytest.mark.parametrize("stop", ["failure", "kill"])
    def test_a_keyed_stream_goes_on_from_its_checkpoint(self, lake, tap, stop):
        steps = record(id=1, v="a"), state({"at": 1}), record(id=2, v="unconfirmed")
        if stop == "kill":
            tap.kill_once(lambda: lake.raw("**/_checkpoints/[!.]*.json"), *steps)
        else:
            assert "the service is down" in tap.run(*steps, FAIL, status=1).stderr
        assert tables(lake) == []
        tap.run(record(id=3, v="c"), state({"at": 3}))
        tap.run()
        assert (tap.values(), tap.states()) == ([(1, "a"), (3, "c")], [None, {"at": 1}, {"at": 3}])

    def test_a_keyless_stream_starts_over_from_its_last_crawl(self, tap):
        tap.streams = [stream(key=[])]
        tap.run(record(id=1, v="a"), state({"at": 1}))
        tap.run(record(id=2, v="b"), state({"at": 2}), FAIL, status=1)
        tap.run(record(id=2, v="b"), state({"at": 2}))
        assert (tap.values(), tap.states()) == ([(1, "a"), (2, "b")], [None, {"at": 1}, {"at": 1}])

    def test_reset_recrawl_and_replay(self, lake, tap):
        tap.run(record(id=1, v="a"), state({"at": 1}))
        tap.run(record(id=2, v="wrong"), state({"at": 2}))
        slot = lake.json("runs", "crm.items")[0]["slot"]
        tap.run(
            record(id=3, v="c"), state({"at": 3}), name="crm.items", options=["--slot", slot, "--recrawl"]
        )
        calls = tap.calls()
        lake.tarn("replay", "crm")
        assert (tap.values(), tap.calls()) == ([(1, "a"), (3, "c")], calls)
        lake.tarn("reset", "crm", "--yes")
        tap.run(record(id=4, v="d"))
        assert (tap.values(), tap.states()) == ([(4, "d")], [None, {"at": 1}, {"at": 1}, None])

    def test_it_outlives_a_rename_and_a_restore(self, lake, tap):
        tap.run(record(id=1, v="a"), state({"at": 1}))
        lake.tarn("rename", "crm", "sales")
        lake.tarn("backup", lake.folder.with_name("backups"))
        tap.lake = restore(lake, lake.folder.with_name("backups"))
        for one in lake, tap.lake:
            assert '"sales.items"' in json.dumps(one.json("status"))
        assert tap.discoveries() == 1
        tap.run(record(id=2, v="b"), name="sales")
        assert (tap.values(), tap.states()) == ([(1, "a"), (2, "b")], [None, {"at": 1}])


class TestMessages:
    @pytest.mark.parametrize(
        ("line", "said"),
        [
            ("INFO starting", "no Singer message: INFO starting"),
            ('{"id": 1}', "no Singer message"),
            ('{"type": "RECORD", "stream": "items", "rec', "no Singer message"),
            ('{"type": "RECORD", "stream": "items", "record": [1]}', "lacks its `stream` or its `record`"),
            ('{"type": "RECORD", "stream": "items", "record": {"id": 2, "v": NaN}}', "its output is wrong"),
            ('{"type": "STATE"}', "lacks its `value`"),
            ('{"type": "BATCH", "stream": "items"}', "remove `batch_config`"),
        ],
    )
    def test_rubbish_publishes_nothing(self, lake, tap, line, said):
        error = tap.run(act("print('last words', file=sys.stderr)"), record(id=1), line, status=1).stderr
        assert said in error
        assert "last words" in error
        assert_nothing_published(lake)

    def test_a_state_after_rubbish_is_not_kept(self, tap):
        tap.run(record(id=1, v="a"), '{"type": "RECORD", "stream": "items", "rec', state({"at": 2}), status=1)
        tap.run()
        assert tap.states() == [None, None]

    def test_types_are_in_any_case_and_unknown_ones_are_passed_over(self, tap):
        others = {"type": "ACTIVATE_VERSION", "stream": "items", "version": 1}, {"type": "METRIC", "value": 1}
        tap.run(*others, record(id=1, v="a") | {"type": "record"}, "")
        assert tap.values() == [(1, "a")]

    def test_a_discovery_that_fails(self, lake, tap):
        tap.define({"run": ["sh", "-c", "echo 'bad key' >&2; echo hello"]})
        error = lake.error("run", "crm")
        assert "expected a catalog, and got hello" in error
        assert "bad key" in error


def test_the_config_is_private_and_its_secrets_are_never_stored(lake, tap):
    config = {
        "api_key": "${CRM_KEY}",
        "page_size": 100,
        "zip": "01234",
        "deep": {"on": True, "ids": ["1", 2]},
    }
    tap.define({"config": config})
    lake.env["CRM_KEY"] = SECRET
    echo = act("print('using', config['api_key'], file=sys.stderr)")
    steps = echo, record(id=1, v=SECRET), state({"next": f"/items?key={SECRET}"})
    said = [tap.run(*steps, FAIL, options=["-v"], status=1).stderr, tap.run(*steps, options=["-v"]).stderr]
    assert all("using" in text and SECRET not in text for text in said)
    assert files_with(lake, SECRET) == []
    assert tap.values() == [(1, "${CRM_KEY}")]
    call = tap.calls()[-1]
    assert (call["config"], call["mode"]) == (config | {"api_key": SECRET}, 0o600)
    assert call["state"] == {"next": f"/items?key={SECRET}"}
    assert SECRET not in " ".join(call["arguments"])


def test_preview_stores_nothing_and_stops_the_tap(lake, tap):
    tap.plays(record(id=1, v="first"), state({"at": 1}), many(100_000_000))
    assert "first" in lake.tarn("preview", "crm").stdout
    assert [path.name for path in lake.folder.rglob("*") if path.is_file()] == ["crm.yaml"]


def test_the_scheduler_discovers_a_new_file(lake, tap):
    tap.define(schedule="@daily")
    tap.plays(record(id=1, v="a"))
    with lake.serve():
        wait_for(lambda: tables(lake))
    assert tap.values() == [(1, "a")]


def without_schemas(tap):
    file = tap.folder / "tap.py"
    file.write_text(file.read_text().replace("for one in chosen:\n", "for one in []:\n"))


def test_records_under_a_name_that_the_catalog_lacks_are_never_dropped(tap):
    without_schemas(tap)
    messages = record("people", id=1, v="a"), state({"n": 1})
    assert "stream_alias" in tap.run(*messages, status=1).stderr
    tap.define({"metadata": {"stream_alias": "people"}})
    tap.run(*messages)
    assert (tap.values(), tap.states()) == ([(1, "a")], [None, None])


def test_a_key_that_only_the_schema_message_has_is_not_passed_over(tap):
    tap.streams = [stream(key=())]
    schema = {"type": "SCHEMA", "stream": "items", "schema": {}, "key_properties": ["id"]}
    assert "set table.key" in tap.run(schema, record(id=1, v="a"), status=1).stderr
    tap.define(table={"name": "crm.items", "key": "id"})
    for _ in range(2):
        tap.run(schema, record(id=1, v="a"), state({}))
    assert tap.values() == [(1, "a")]


def test_a_stream_keeps_its_name_when_one_comes_that_is_spelled_like_it(tap):
    tap.streams = [stream("Orders")]
    tap.run(record("Orders", id=1, v="old"))
    tap.streams.append(stream("orders"))
    tap.run(record("orders", id=1, v="new"))
    assert (tap.values("crm.orders"), tap.values("crm.orders_2")) == ([(1, "old")], [(1, "new")])


@pytest.mark.parametrize("password", ["analytics", "123456789"])
def test_a_password_that_is_part_of_a_name_or_a_number_changes_neither(tap, password):
    tap.streams = [stream("analytics-users")]
    tap.define({"config": {"password": password}})
    bookmarks = {"analytics-users": 91234567890, "now": "analytics-users", "echo": password}
    for _ in range(2):
        tap.run(record("analytics-users", id=1, v="a"), state(bookmarks))
    assert (tap.values("crm.analytics_users"), tap.states()) == ([(1, "a")], [None, bookmarks])


def test_secrets_inside_settings_are_neither_shown_nor_stored(lake, tap):
    pem = f"-----BEGIN PRIVATE KEY-----\n{SECRET}AAAA\n-----END PRIVATE KEY-----\n"
    lake.env |= {
        "ACCOUNT": json.dumps({"private_key": pem}),
        "DB": f"postgresql://me:{SECRET}-url@db/shop",
        "DSN": f"host=db password={SECRET}-dsn user=me",
        "ODD": f"{SECRET}'\"\\",
        "INHERITED_URL": f"mysql://me:{SECRET}-own@db",
    }
    tap.define({"config": {"account": "${ACCOUNT}", "url": "${DB}", "dsn": "${DSN}", "password": "${ODD}"}})
    tap.run(record(id=1), act("print(json.dumps({'type': 'STATE', 'value': config}))"))
    error = tap.run(act("sys.exit(f'bad {config} ' + os.environ['INHERITED_URL'])"), status=1).stderr
    assert "bad {'account'" in error
    assert SECRET not in error
    assert files_with(lake, SECRET) == []
    assert tap.states()[-1] == tap.calls()[-1]["config"]


def test_a_tap_that_no_longer_starts_makes_its_streams_fail(lake, tap):
    tap.run(record(id=1))
    (tap.folder / "tap.py").write_text("raise SystemExit('no licence')")
    assert "cannot discover" in lake.error("run", "crm")
    assert "crm.items is failing" in lake.error("status")
