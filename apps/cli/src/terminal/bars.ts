import { displayName, type TableName } from "@rowtide/core";
import { counted } from "@rowtide/engine";
import { formatCount } from "./numbers.ts";

const BAR_WIDTH = 20;
const LONGEST_LABEL = 32;
const MOST_LINES = 12;

export interface TableProgress extends TableName {
  readonly state: string;
  readonly rows: number;
  readonly copiedRows?: number;
  readonly estimatedRows?: number;
}

function bar(from: number, to: number): string {
  return `${"░".repeat(from)}${"█".repeat(to - from)}${"░".repeat(BAR_WIDTH - to)}`;
}

function gauge({ state, rows, copiedRows = rows, estimatedRows }: TableProgress, tick: number): string {
  if (state === "done" || state === "streaming") return `${bar(0, BAR_WIDTH)} 100%  ${counted(rows, "row")}`;
  if (state !== "copying") return `${bar(0, 0)}       ${state}`;
  // The size is only the source's guess, so a copy that has passed it shows no share.
  if (!estimatedRows || copiedRows > estimatedRows) {
    const start = tick % (BAR_WIDTH - 2);
    return `${bar(start, start + 3)}       ${counted(copiedRows, "row")}`;
  }
  const share = Math.min(copiedRows / estimatedRows, 0.99);
  const percent = `${Math.floor(share * 100)}%`.padStart(4);
  return `${bar(0, Math.floor(share * BAR_WIDTH))} ${percent}  ${formatCount(copiedRows)} of ~${counted(Math.round(estimatedRows), "row")}`;
}

/** A line for each table or, where they would not fit, for those under way and one for all. */
export function drawBars(tables: readonly TableProgress[], screenRows: number, tick: number): string[] {
  const room = Math.max(Math.min(screenRows - 2, MOST_LINES), 1);
  const fit = tables.length <= room;
  const shown = fit ? tables : tables.filter(({ state }) => state === "copying").slice(0, room - 1);
  const lines = shown.map((table) => [displayName(table).slice(-LONGEST_LABEL), gauge(table, tick)] as const);
  if (!fit) {
    const done = tables.filter(({ state }) => state !== "copying" && state !== "waiting").length;
    const rows = tables.reduce((sum, table) => sum + table.rows, 0);
    const filled = bar(0, Math.floor((done / tables.length) * BAR_WIDTH));
    lines.push([
      `${formatCount(done)} of ${formatCount(tables.length)} tables`,
      `${filled}       ${counted(rows, "row")}`,
    ]);
  }
  const width = Math.max(...lines.map(([label]) => label.length));
  return lines.map(([label, rest]) => `${label.padEnd(width)}  ${rest}`);
}
