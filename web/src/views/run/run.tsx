import { api, type Pipeline, type RunDetail } from "../../api";
import { bytes, count, moment, number, period } from "../../lib/format";
import { useResource } from "../../lib/resource";
import { MAIN, to } from "../../lib/routes";
import { Empty, Loaded, Notice } from "../../ui/feedback";
import { Icon } from "../../ui/icon";
import { Card, Facts, Page, Properties } from "../../ui/page";
import { QueryPreview } from "../../ui/query-preview";
import { Status } from "../../ui/status";
import { Relative } from "../../ui/time";
import { BackfillButton, PauseButton, RecrawlButton, RunButton } from "../pipeline/actions";
import { describeWait } from "../pipeline/outstanding";
import { Checks } from "./checks";
import { Log } from "./log";
import { RawPages } from "./raw-pages";
import { Stages } from "./stages";

const RESUMABLE = ["failed", "postponed", "not loaded", "unfinished", "crawled", "signalled"];

function Actions({ run, pipeline }: { run: RunDetail; pipeline: Pipeline }) {
  if (pipeline.verdict === "broken") return null;
  return (
    <>
      <PauseButton pipeline={pipeline} />
      <BackfillButton pipeline={pipeline} />
      {!pipeline.follows_log && <RecrawlButton name={run.pipeline} slot={run.slot} />}
      {RESUMABLE.includes(run.status) && (
        <RunButton name={run.pipeline} slot={run.slot} class="primary">
          <Icon name="retry" />
          {run.status === "not loaded" ? "Load" : "Retry"}
        </RunButton>
      )}
    </>
  );
}

function Cause({ run: { pipeline, error, wait, status, stages } }: { run: RunDetail }) {
  const stage = stages.find(({ state }) => state === "failed")?.name ?? "run";
  const failed = status === "failed";
  return (
    <>
      {status === "replaced" && (
        <Notice tone="quiet" title="A newer run has taken this slot">
          It is among the <a href={to.pipeline(pipeline)}>pipeline's runs</a>.
        </Notice>
      )}
      {error && (
        <Notice
          tone={failed ? "bad" : "warn"}
          title={status === "postponed" ? "The run is postponed" : `The ${stage} failed`}
        >
          <pre>{error}</pre>
        </Notice>
      )}
      {wait && (
        <Notice tone="busy" title="Waiting">
          {describeWait(wait)}
        </Notice>
      )}
    </>
  );
}

function Staleness({ run, pipeline: { stale, slots } }: { run: RunDetail; pipeline: Pipeline }) {
  // Each of the two lists is cut short in its own way.
  const listed = [...stale, ...slots.filter(({ state }) => state === "stale")];
  if (!listed.some(({ run_id }) => run_id === run.run_id)) return null;
  const recompute = (
    <RunButton name={run.pipeline} slot={run.slot}>
      Recompute
    </RunButton>
  );
  return (
    <Notice tone="warn" title="This result is stale" action={recompute}>
      It was made from inputs that have changed since.
    </Notice>
  );
}

function Summary({ run }: { run: RunDetail }) {
  return (
    <Facts
      of={{
        Started: <Relative time={run.started_at} />,
        Pages: number(run.pages),
        Size: bytes(run.bytes),
        Rows: number(run.rows),
        Rejects: number(run.rejects),
        Table: run.table && run.rows !== null ? <a href={to.table(run.table)}>{run.table}</a> : run.table,
      }}
    />
  );
}

function Related({ run: { related } }: { run: RunDetail }) {
  if (related.length === 0) return null;
  return (
    <Card title="From the same crawl">
      <Properties
        of={related.map(({ pipeline, run_id, rows }) => [
          pipeline,
          <a key={run_id} href={to.run(run_id)}>
            {rows === null ? "Its run" : count(rows, "row")}
          </a>,
        ])}
      />
    </Card>
  );
}

function Rejects({ run: { rejects, rejects_sql: query, status } }: { run: RunDetail }) {
  if (!rejects || !query) return null;
  if (status !== "done") {
    return (
      <Card title="Rejects" note={number(rejects)}>
        <Empty title="These are not in a table">
          Rejects are published only together with their run's rows.
        </Empty>
      </Card>
    );
  }
  return (
    <Card title="Rejects" note={number(rejects)} actions={<a href={to.sql(query)}>Open in SQL</a>}>
      <QueryPreview label="Rejected records" query={query} at={MAIN} />
    </Card>
  );
}

// An import is recorded as a run of `import.TABLE`, a pipeline that has no file and no page.
const hasPipeline = (run: RunDetail) => !run.pipeline.startsWith("import.");

export function RunView({ id }: { id: string }) {
  const resource = useResource(id, () => api.run(id), { live: true });
  const { data } = resource;
  const name = data && hasPipeline(data) ? data.pipeline : "";
  const { data: pipeline } = useResource(name, async () => (name ? api.pipeline(name) : null), {
    live: true,
  });
  const slot = data && (data.slot_end ? period(data.slot, data.slot_end) : moment(data.slot));
  return (
    <Page
      title={slot ?? "Run"}
      parent={name ? { label: name, href: to.pipeline(name) } : undefined}
      status={data && <Status value={data.status} />}
      description={<code>{id}</code>}
      actions={data && pipeline && <Actions run={data} pipeline={pipeline} />}
    >
      <Loaded resource={resource} what="the run">
        {(run) => (
          <>
            <Cause run={run} />
            {pipeline && <Staleness run={run} pipeline={pipeline} />}
            <Stages stages={run.stages} />
            <Summary run={run} />
            <Related run={run} />
            {run.checks.length > 0 && <Checks checks={run.checks} />}
            <Rejects run={run} />
            <Log attempts={run.attempts} />
            <RawPages run={run} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
