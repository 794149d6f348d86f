import type { Connection, Fault, View } from "@rowtide/control/api-types";
import { displayName } from "@rowtide/core";
import { rowsAtFault } from "@rowtide/engine";
import { Server, type ServerOptions } from "../remote/server.ts";
import { EXIT } from "../terminal/exit-codes.ts";
import type { Invocation, Outcome } from "../terminal/invoke.ts";
import { pickConnections } from "../terminal/names.ts";
import { formatBytes, formatCount } from "../terminal/numbers.ts";
import { describeCounts } from "../terminal/verification.ts";

const HEADINGS = ["CONNECTION", "STATE", "SCHEDULE", "LAST JOB", "ROWS", "LAG", "WAL HELD"];
const VIEW_HEADINGS = ["VIEW", "STATE", "SOURCES", "LAG", "WAL HELD"];
const NO_WORKER = "No worker is up to run it.";

function inOneLine({ code, message, hint }: Fault): string {
  return `${code}  ${message} ${hint}`;
}

function formatLag(lag: { readonly seconds: number } | null | undefined): string {
  return lag ? `${lag.seconds.toFixed(1)} s` : "";
}

/** What someone should look into. */
function troublesOf(connection: Connection): string[] {
  const { status, lastJob, continuous, review, parkedStreams, sourceLog, lastVerification: last } = connection;
  // A continuous sync has gone on since its last job.
  const error = status === "active" && (continuous ? continuous.error : lastJob?.error);
  return [
    ...[error, sourceLog?.warning].map((fault) => fault && inOneLine(fault)),
    continuous?.state === "waiting" && NO_WORKER,
    review && "It is paused until its schema changes are approved.",
    ...parkedStreams.map((stream) => `${displayName(stream)} is parked. ${stream.error.message} ${stream.error.hint}`),
    last &&
      (last.unverified || (last.jobType === "verify" && rowsAtFault(last) > 0)) &&
      `Its last verification found ${describeCounts(last)}.`,
  ].filter((trouble) => typeof trouble === "string");
}

function cellsOf({ name, status, schedule, continuous, lastJob, sourceLog }: Connection): string[] {
  const rows = continuous?.rowsSynced ?? lastJob?.rowsSynced;
  return [
    name,
    status === "inactive" ? "paused" : (continuous?.state.replace("_", " ") ?? status),
    schedule.cronExpression ?? schedule.scheduleType,
    lastJob ? `${lastJob.jobType} ${lastJob.status} ${lastJob.lastUpdatedAt.replace(/\.\d+/, "")}` : "none",
    rows === undefined ? "" : formatCount(rows),
    formatLag(continuous?.lag),
    typeof sourceLog?.retainedBytes === "number" ? formatBytes(sourceLog.retainedBytes) : "",
  ];
}

function troublesOfView({ error, feeds }: View): string[] {
  return [
    ...[error, ...feeds.map(({ sourceLog }) => sourceLog?.warning)].flatMap((fault) => (fault ? inOneLine(fault) : [])),
    ...(feeds.some(({ state }) => state === "waiting") ? [NO_WORKER] : []),
  ];
}

function cellsOfView({ name, state, lag, feeds }: View): string[] {
  const held = feeds.flatMap(({ sourceLog }) => sourceLog?.retainedBytes ?? []);
  const sources = feeds.map(({ sourceName }) => sourceName).join(", ");
  return [name, state, sources, formatLag(lag), held.length > 0 ? formatBytes(Math.max(...held)) : ""];
}

function tableOf(rows: readonly (readonly string[])[]): string {
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((cells) => cells[column]!.length)));
  const lineOf = (cells: readonly string[]): string =>
    cells.map((cell, column) => cell.padEnd(widths[column]!)).join("  ");
  return rows.map((cells) => lineOf(cells).trimEnd()).join("\n");
}

/** A connection is shown with the view that it reads, since it stands still while that is paused. */
async function pick(server: Server, names: readonly string[]): Promise<[Connection[], View[]]> {
  const [connections, views] = [await server.connections([]), await server.list<View>("/views")];
  if (names.length === 0) return [connections, views];
  const idOf = (one: Connection | View): string => ("viewId" in one ? one.viewId : one.connectionId);
  // A connection that is named after its view brings that along.
  const others = views.filter(({ name }) => !connections.some((connection) => connection.name === name));
  const picked = pickConnections(names, [...connections, ...others], (one) => [one.name, idOf(one)]);
  const sourceIds = new Set(picked.map(({ sourceId }) => sourceId));
  return [connections.filter((one) => picked.includes(one)), views.filter(({ viewId }) => sourceIds.has(viewId))];
}

export async function status(
  { terminal, signal }: Invocation,
  options: ServerOptions & { names: readonly string[] },
): Promise<Outcome> {
  const server = new Server(options, signal);
  const found = await pick(server, options.names);
  const connections = found[0].map((one) => ({ ...one, troubles: troublesOf(one) }));
  const views = found[1].map((one) => ({ ...one, troubles: troublesOfView(one) }));
  const troubles = [...connections, ...views].flatMap(({ name, troubles }) => troubles.map((one) => `${name}: ${one}`));
  const parts = [
    connections.length > 0 && tableOf([HEADINGS, ...connections.map(cellsOf)]),
    views.length > 0 && tableOf([VIEW_HEADINGS, ...views.map(cellsOfView)]),
    troubles.join("\n"),
  ];
  terminal.say(parts.filter(Boolean).join("\n\n") || `${server.url} has no connections.`);
  return { result: { connections, views }, exitCode: troubles.length > 0 ? EXIT.found : EXIT.done };
}
