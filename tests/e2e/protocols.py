"""For servers that enforce a protocol: runs that are killed at a request, and a search for secrets."""

import signal
import threading

from harness import Reply

SLOT = ("--slot", "2020-01-01T00:00:00Z")
# Every secret that these tests make up has it.
CANARY = "CANARY"


class Runs:
    """`tarn -v run`, with all that it prints kept."""

    def __init__(self, lake, name="items"):
        self.lake, self.name, self.printed = lake, name, []

    def __call__(self, *options, status=0):
        result = self.lake.tarn("-v", "run", self.name, *options, status=status)
        self.printed.append(result.stdout + result.stderr)
        return self.printed[-1]

    def killed(self, api, when, *options):
        """The server acts on the first request for which `when` holds; SIGKILL comes before its answer."""
        handler, started = api.handler, threading.Event()

        def answer(request):
            is_fatal = when(request)
            reply = handler(request)
            if not is_fatal:
                return reply
            started.wait()
            process.kill()
            return Reply(cut_after=-1)

        api.handler = answer
        with self.lake.start("-v", "run", self.name, *options) as process:
            started.set()
            try:
                self.printed.append("".join(process.communicate(timeout=120)))
            finally:
                process.kill()
        api.handler = handler
        assert process.returncode == -signal.SIGKILL, self.printed[-1]

    def assert_no_secret(self, *others):
        texts = dict(enumerate(self.printed))
        for folder in ("warehouse", "state"):
            for path in (self.lake.folder / folder).rglob("*"):
                texts[path] = path.name + (path.read_text("latin-1") if path.is_file() else "")
        traces = [CANARY, *others]
        assert {place: trace for place, text in texts.items() for trace in traces if trace in text} == {}


def at_page(number):
    return lambda request: request.query.get("page") == str(number)


def four_pages(request):
    """For `paginate: {type: page}`: the ids 1 to 4, one on each page."""
    page = int(request.query["page"])
    return [{"id": page}] if page <= 4 else []


def loaded(lake, table="api.items"):
    """The ids, as PyIceberg reads them."""
    return sorted(row["id"] for row in lake.rows(table))
