"""`source.command` with a plain program."""

import json

import pytest
from crawling import assert_nothing_published, landed, manifests
from harness import wait_for
from programs import SECRET, files_with, has_ended, script


def define(lake, code, *arguments, source=None, schedule=None, **command):
    source = {"command": {"run": [*script(lake, code), *arguments], **command}, **(source or {})}
    lake.pipeline(
        "items", {"source": source, "table": "app.items"} | ({"schedule": schedule} if schedule else {})
    )


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ('{"id": 1}\n\n{"id": 2}', {}),
        ('{"data": [{"id": 1}, {"id": 2}]}', {"records": "data"}),
        ("id\n1\n2\n", {"format": "csv"}),
    ],
    ids=["jsonl", "json", "csv"],
)
def test_the_output_lands_as_it_is_and_loads(lake, output, source):
    define(lake, f"sys.stdout.write({output!r})", source=source)
    lake.tarn("run", "items")
    assert lake.rows("app.items") == [{"id": 1}, {"id": 2}]
    assert [page.read_text() for page in landed(lake)] == [output]


def test_what_a_program_is_started_with(lake):
    code = """
        names = "GIVEN", "INHERITED", "FROM_FILE", "ONLY_IN_FILE"
        seen = {"arguments": sys.argv[1:], "folder": os.getcwd(), "input": sys.stdin.read()}
        print(json.dumps(seen | {"variables": [os.environ.get(name, "unset") for name in names]}))
    """
    for_a_shell = ["$HOME", "a b; touch made", "*", "`id`"]
    env = {"GIVEN": "until {{ slot.end | date }}", "FROM_FILE": "${ONLY_IN_FILE}"}
    define(lake, code, "day={{ slot.start | date }}", *for_a_shell, env=env, schedule="@daily")
    lake.write(".env", "ONLY_IN_FILE=blue\n")
    lake.env["INHERITED"] = "green"
    lake.tarn("run", "items", "--slot", "2020-01-01T00:00:00Z")
    assert lake.rows("app.items") == [
        {
            "arguments": ["day=2020-01-01", *for_a_shell],
            "folder": str(lake.folder),
            "input": "",
            "variables": ["until 2020-01-02", "green", "blue", "unset"],
        }
    ]


def test_a_program_by_its_path_from_the_project(lake):
    lake.write("bin/extract", "#!/bin/sh\necho '{\"id\": 1}'\n").chmod(0o755)
    lake.pipeline("items", {"source": {"command": ["bin/extract"]}, "table": "app.items"})
    lake.tarn("run", "items")
    assert lake.rows("app.items") == [{"id": 1}]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("sys.exit(3)", "ended with status 3"),
        ("os.kill(os.getpid(), 9)", "ended by signal 9"),
        ("print('Traceback: oops')", "its output is wrong"),
        ("sys.stdout.write('{\"id\": ')", "its output is wrong"),
        ("print('x' * 5000, end='', flush=True); time.sleep(600)", "raise source.command.max_page_size"),
    ],
    ids=["status", "signal", "rubbish", "cut short", "endless line"],
)
def test_a_program_that_goes_wrong_publishes_nothing(lake, ending, said):
    code = f"""
        for n in range(30):
            print(f"step {{n}}.", file=sys.stderr)
        print('{{"id": 1}}', flush=True)
        {ending}
    """
    define(lake, code, max_page_size="1kB")
    error = lake.error("run", "items")
    assert said in error
    assert "step 18.\n" in error
    assert "step 29." in error
    assert "step 17." not in error
    assert_nothing_published(lake)


def test_a_program_that_hangs_is_stopped_however_much_it_logs(lake):
    command = {"run": ["sh", "-c", "while :; do echo retrying >&2; sleep 0.05; done"], "timeout": "1s"}
    lake.pipeline("items", {"source": {"command": command}, "table": "app.items"})
    error = lake.error("run", "items")
    assert "printed nothing for 1s (source.command.timeout)" in error
    assert "retrying" in error
    assert_nothing_published(lake)


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (["no-such-program"], 1, "name a program on PATH"),
        (["echo hello"], 1, "there is no shell"),
        (["echo", "${HOME}"], 2, "can see a program's arguments"),
        ({"run": ["echo"], "config": {"a": 1}}, 2, "needs `protocol: singer`"),
        ({"run": ["echo"], "env": {"KEY": "${UNSET}"}}, 2, "UNSET"),
    ],
)
def test_a_command_that_cannot_run(lake, command, status, said):
    lake.pipeline("items", {"source": {"command": command}, "table": "app.items"})
    assert said in lake.error("run", "items", status=status)


def test_long_output_is_cut_into_pages_and_a_failed_attempt_leaves_none(lake):
    code = """
        for n in range(20_000):
            print('{"id": %d, "text": "%s"}' % (n, "x" * 1000))
        sys.exit(not os.path.exists("mended"))
    """
    define(lake, code, schedule="@daily")
    run = ("run", "items", "--slot", "2020-01-01T00:00:00Z", "--force")
    lake.error(*run)
    assert_nothing_published(lake)
    lake.write("mended", "")
    lake.tarn(*run)
    assert sorted(row["id"] for row in lake.rows("app.items", selected_fields=("id",))) == list(range(20_000))
    assert len(landed(lake)) == len(manifests(lake)[0]["pages"]) > 1


@pytest.mark.parametrize("status", [0, 1])
def test_no_secret_is_stored_or_shown(lake, status):
    code = f"""
        print("logging in with", os.environ["APP_PASSWORD"], file=sys.stderr)
        print(json.dumps({{"length": len(os.environ["APP_PASSWORD"]), "echo": os.environ["APP_PASSWORD"]}}))
        sys.exit({status})
    """
    define(lake, code, env={"APP_PASSWORD": "${THE_PASSWORD}"})
    lake.env["THE_PASSWORD"] = SECRET
    said = lake.tarn("-v", "run", "items", status=status)
    assert "logging in with" in said.stderr
    assert SECRET not in said.stdout + said.stderr + json.dumps(lake.json("runs"))
    assert files_with(lake, SECRET) == []
    if status == 0:
        assert lake.rows("app.items") == [{"length": len(SECRET), "echo": "${THE_PASSWORD}"}]


LEAVES_A_CHILD = """
    os.closerange(3, 100)  # as ssh does
    child = subprocess.Popen(["sleep", "600"])
    open("ids.new", "w").write(f"{os.getpid()} {child.pid}")
    os.rename("ids.new", "ids")
    print('{"id": 1}', flush=True)
"""


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_program_and_its_children_end_with_tarn(lake, stop):
    define(lake, LEAVES_A_CHILD + "    time.sleep(600)")
    with lake.start("run", "items") as process:
        wait_for((lake.folder / "ids").exists)
        started = (lake.folder / "ids").read_text().split()
        assert not any(map(has_ended, started))
        getattr(process, stop)()
    wait_for(lambda: all(map(has_ended, started)))
    assert_nothing_published(lake)


def test_a_failure_is_seen_though_a_child_keeps_the_output_open(lake):
    define(lake, LEAVES_A_CHILD + "    sys.exit(3)")
    assert "ended with status 3" in lake.error("run", "items")
    wait_for(lambda: all(map(has_ended, (lake.folder / "ids").read_text().split())))
