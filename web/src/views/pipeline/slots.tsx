import { useMemo } from "preact/hooks";
import type { Pipeline, Slot } from "../../api";
import { moment } from "../../lib/format";
import { navigate, to } from "../../lib/routes";
import { Chart } from "../../ui/chart";
import type { ChartData } from "../../ui/chart-options";
import { Card } from "../../ui/page";
import { SLOTS_PER_LINE, SlotLegend, SlotStrip } from "../../ui/slot-strip";

/** The newest slot ends the last line, and so only the first line may be short. */
function toLines(slots: Slot[]): Slot[][] {
  const lines: Slot[][] = [];
  for (let end = slots.length; end > 0; end -= SLOTS_PER_LINE) {
    lines.unshift(slots.slice(Math.max(0, end - SLOTS_PER_LINE), end));
  }
  return lines;
}

export function Slots({ pipeline: { slots, schedule } }: { pipeline: Pipeline }) {
  const open = ({ run_id }: Slot) => run_id && navigate(to.run(run_id));
  return (
    <Card
      title="Slots"
      note={schedule && !/@every/i.test(schedule) ? "oldest first" : "one for each run, oldest first"}
    >
      <div class="slot-lines">
        {toLines(slots).map((line, i) => {
          const start = moment(line[0]?.start ?? "");
          return (
            <div key={i}>
              <small>{start}</small>
              <SlotStrip label={`Slots from ${start}`} slots={line} onOpen={open} />
            </div>
          );
        })}
      </div>
      <SlotLegend />
    </Card>
  );
}

function rowsBySlot(slots: Slot[]): ChartData {
  return {
    xName: "slot",
    xType: "time",
    x: slots.map(({ start }) => Date.parse(start) / 1000),
    series: [{ name: "rows", values: slots.map(({ rows }) => rows) }],
  };
}

export function RowsChart({ slots }: { slots: Slot[] }) {
  // Every refresh brings new objects, and most bring no news.
  const data = useMemo(() => rowsBySlot(slots), [JSON.stringify(slots)]);
  return (
    <Card title="Rows over time">
      <Chart label="Bar chart of the rows of each slot" kind="bar" data={data} height={170} />
    </Card>
  );
}
