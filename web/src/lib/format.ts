import type { Time } from "../api";

export const NONE = "–";

const grouped = new Intl.NumberFormat("en");

export const number = (value: number | null) => (value === null ? NONE : grouped.format(value));
export const count = (value: number, noun: string) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const shortRef = (ref: string) => (/^[0-9a-f]{16,}$/.test(ref) ? ref.slice(0, 8) : ref);
export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export function bytes(value: number | null): string {
  if (value === null) return NONE;
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(value, 1)) / 3));
  const scaled = value / 1000 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0)} ${units[power]}`;
}

/** In the largest unit of which there are at least two: "90 s", "3 min", "5 d". */
export function span(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${number(Math.round(seconds / 86_400))} d`;
}

export function duration(ms: number | null): string {
  if (ms === null) return NONE;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : span(ms / 1000);
}

export function relative(time: Time, now: number): string {
  const seconds = (Date.parse(time) - now) / 1000;
  if (Math.abs(seconds) < 1) return "now";
  return seconds > 0 ? `in ${span(seconds)}` : `${span(-seconds)} ago`;
}

/** "2026-03-28 23:15", with seconds if there are any. Like slots, every time in the console is in UTC. */
export const moment = (time: Time) => time.slice(0, 19).replace("T", " ").replace(/:00$/, "");

/** "23:15:02.120" */
export const clock = (time: Time) => new Date(time).toISOString().slice(11, 23);

/** Leaves out the end's date where it is the start's. */
export function period(from: Time, to: Time): string {
  const sameDay = from.slice(0, 10) === to.slice(0, 10);
  return `${moment(from)} – ${moment(to).slice(sameDay ? 11 : 0)}`;
}
