// The buttons that change a pipeline. None of them is shown to a token that may only read.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { api, type Pipeline, type Time } from "../../api";
import { count, moment } from "../../lib/format";
import { expectChanges } from "../../lib/resource";
import { useCanWrite } from "../../lib/session";
import { useTask } from "../../lib/task";
import { FormDialog } from "../../ui/dialog";
import { Icon } from "../../ui/icon";
import type { Tone } from "../../ui/status";
import { announce } from "../../ui/toast";

/** What is only queued is `busy`, and not `good`: its data is missing until it has run. */
function report(outcome: string, tone: Tone) {
  announce(outcome, tone);
  expectChanges();
}

async function startRun(name: string, options: { slot?: Time; recrawl?: boolean }) {
  const { slot } = await api.startRun(name, options);
  report(`Queued ${name} for ${moment(slot)}.`, "busy");
}

interface ButtonProps {
  class?: string;
  children: ComponentChildren;
}

function ActionButton({ action, ...button }: ButtonProps & { action: () => Promise<void> }) {
  const task = useTask();
  if (!useCanWrite()) return null;
  const act = () => action().catch((error: Error) => announce(error.message, "bad"));
  return <button type="button" aria-disabled={task.busy} onClick={() => task.perform(act)} {...button} />;
}

function DialogButton({
  dialog,
  ...button
}: ButtonProps & { dialog: (close: () => void) => ComponentChildren }) {
  const [open, setOpen] = useState(false);
  if (!useCanWrite()) return null;
  return (
    <>
      <button type="button" onClick={() => setOpen(true)} {...button} />
      {open && dialog(() => setOpen(false))}
    </>
  );
}

/** With no slot, runs the latest. A slot that has been tried goes on where it stopped; a stale one is made again. */
export function RunButton({ name, slot, ...button }: ButtonProps & { name: string; slot?: Time }) {
  return <ActionButton action={() => startRun(name, { slot })} {...button} />;
}

export function PauseButton({ pipeline: { name, paused, schedule, ...rest } }: { pipeline: Pipeline }) {
  // A log's tables are paused together.
  if ((!schedule && !paused) || (rest.leader && rest.follows_log)) return null;

  async function toggle() {
    const answer = await api.setPaused(name, !paused);
    report(`${name} is ${answer.paused ? "paused" : "resumed"}.`, "good");
  }

  return (
    <ActionButton action={toggle}>
      <Icon name={paused ? "play" : "pause"} />
      {paused ? "Resume" : "Pause"}
    </ActionButton>
  );
}

export function RecrawlButton({ name, slot }: { name: string; slot: Time }) {
  const confirm = (close: () => void) => (
    <FormDialog
      title="Crawl this slot again?"
      submitLabel="Crawl again"
      onSubmit={() => startRun(name, { slot, recrawl: true })}
      onClose={close}
    >
      <p>
        This fetches {moment(slot)} anew, as another run, whose rows replace those of this one. The pages of
        this run are kept.
      </p>
    </FormDialog>
  );
  return <DialogButton dialog={confirm}>Crawl again…</DialogButton>;
}

interface BackfillProps {
  pipeline: Pipeline;
  range?: { from: Time; to: Time };
  class?: string;
}

export function BackfillButton({ pipeline, range = pipeline.gaps[0], class: look }: BackfillProps) {
  if (!pipeline.can_backfill) return null;
  return (
    <DialogButton
      class={look}
      dialog={(close) => <BackfillDialog name={pipeline.name} range={range} onClose={close} />}
    >
      Backfill…
    </DialogButton>
  );
}

function BackfillDialog(props: { name: string; range: BackfillProps["range"]; onClose: () => void }) {
  // Held as it was on opening, so that a refresh cannot change the form under the reader's hands.
  const [range] = useState(props.range);
  const toField = (time?: Time) => time?.slice(0, 16);
  const fromField = (text: string) => new Date(`${text}Z`).toISOString();

  async function submit(field: (name: string) => string) {
    const { crawls } = await api.backfill(props.name, {
      from: fromField(field("from")),
      to: fromField(field("to")),
      window: field("window") || undefined,
    });
    if (crawls > 0) report(`Queued ${count(crawls, "crawl")}.`, "busy");
    else report("No slot in that range is missing.", "quiet");
  }

  return (
    <FormDialog
      title={`Backfill ${props.name}`}
      submitLabel="Backfill"
      onSubmit={submit}
      onClose={props.onClose}
    >
      <label>
        From (UTC)
        <input name="from" type="datetime-local" required defaultValue={toField(range?.from)} />
      </label>
      <label>
        Up to, but not including (UTC)
        <input name="to" type="datetime-local" required defaultValue={toField(range?.to)} />
      </label>
      <label>
        Window (optional)
        <input name="window" placeholder="7d" />
      </label>
      <p class="muted">With a window, one crawl covers that much time, and not just one slot.</p>
    </FormDialog>
  );
}
