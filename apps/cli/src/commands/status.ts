import type { Connection } from "@rowtide/control/api-types";
import { displayName } from "@rowtide/core";
import { rowsAtFault } from "@rowtide/engine";
import { Server, type ServerOptions } from "../remote/server.ts";
import { formatBytes, formatCount } from "../terminal/bars.ts";
import { EXIT } from "../terminal/exit-codes.ts";
import type { Invocation, Outcome } from "../terminal/invoke.ts";
import { describeCounts } from "../terminal/verification.ts";

const HEADINGS = ["CONNECTION", "STATE", "SCHEDULE", "LAST JOB", "ROWS", "LAG", "WAL HELD"];

/** What someone should look into. */
function troublesOf(connection: Connection): string[] {
  const { status, lastJob, continuous, review, parkedStreams, sourceLog, lastVerification: last } = connection;
  // A continuous sync has gone on since its last job.
  const error = status === "active" && (continuous ? continuous.error : lastJob?.error);
  return [
    ...[error, sourceLog?.warning].map((fault) => fault && `${fault.code}  ${fault.message} ${fault.hint}`),
    continuous?.state === "waiting" && "No worker is up to run it.",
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
    continuous?.lag ? `${continuous.lag.seconds.toFixed(1)} s` : "",
    typeof sourceLog?.retainedBytes === "number" ? formatBytes(sourceLog.retainedBytes) : "",
  ];
}

export async function status(
  { terminal, signal }: Invocation,
  options: ServerOptions & { names: readonly string[] },
): Promise<Outcome> {
  const server = new Server(options, signal);
  const connections = (await server.connections(options.names)).map((one) => ({ ...one, troubles: troublesOf(one) }));
  const rows = [HEADINGS, ...connections.map(cellsOf)];
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((cells) => cells[column]!.length)));
  const table = rows.map((cells) =>
    cells
      .map((cell, column) => cell.padEnd(widths[column]!))
      .join("  ")
      .trimEnd(),
  );
  terminal.say(connections.length > 0 ? table.join("\n") : `${server.url} has no connections.`);
  const troubles = connections.flatMap(({ name, troubles }) => troubles.map((trouble) => `${name}: ${trouble}`));
  if (troubles.length > 0) terminal.say(`\n${troubles.join("\n")}`);
  return { result: { connections }, exitCode: troubles.length > 0 ? EXIT.found : EXIT.done };
}
