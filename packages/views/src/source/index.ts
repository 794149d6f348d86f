import { setTimeout as sleep } from "node:timers/promises";
import { describePostgresTables, postgresSourceOver } from "@rowtide/connectors";
import {
  type Finding,
  type Position,
  passed,
  quoteName,
  type RunContext,
  type Source,
  type SourceConnector,
  type SourceSession,
  type Table,
} from "@rowtide/core";
import { CHECK_OPTIONS, type PostgresConnection, type ServerSettings, withConnection } from "@rowtide/postgres";
import { z } from "zod";
import type { ViewShape } from "../definition.ts";
import { resultTable } from "../names.ts";
import { findResult, resultFinder, withKey } from "./result-table.ts";
import { hasPassed, noteRun } from "./server-runs.ts";

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 500];

export interface ViewSourceSettings {
  readonly name: string;
  readonly shape: ViewShape;
}

const settingsSchema = z.object({
  name: z.string(),
  shape: z.object({
    columns: z.array(z.object({ name: z.string(), type: z.string() })),
    key: z.array(z.string()),
    keyMayBeNull: z.boolean(),
  }),
});

/** The sources whose one stream is a view's result in this database. Each has its view's id. */
export const VIEW_TRAITS = {
  isQueried: true,
  hasSlot: true,
  whilePaused: "Meanwhile the connection's slot keeps WAL on the disk of the views' database.",
};

export function viewSource(server: ServerSettings): SourceConnector<ViewSourceSettings> {
  return {
    type: "view",
    title: "View",
    description: "The result of a SQL view, kept current change by change.",
    definitionId: "5c1f3f0e-8a43-4d0b-9a57-2e6b7c94d1a8",
    traits: VIEW_TRAITS,
    settings: settingsSchema,
    complete: (settings) => settings,
    create: (settings, viewId) => createSource(server, settings, viewId),
  };
}

function createSource(server: ServerSettings, view: ViewSourceSettings, viewId: string): Source {
  const stream = resultTable(view.name);
  const replication_method = { method: "CDC", invalid_cdc_cursor_position_behavior: "Re-sync data" } as const;
  const settings = { ...server, schemas: [], replication_method };
  const source = postgresSourceOver(settings, viewId, resultFinder(viewId));
  return {
    ...source,
    async check(scope = {}) {
      const streams = [{ ...stream, logged: scope.streams?.some(({ logged }) => logged) ?? true }];
      // What passed would tell of the views database, and a result that is yet to come is no fault.
      const isShown = ({ status, code }: Finding): boolean => status !== "passed" && code !== "STREAM_NOT_FOUND";
      const findings = (await source.check({ ...scope, streams })).filter(isShown);
      const isReadable = findings.every(({ status }) => status !== "failed");
      return isReadable ? [passed("VIEW_READABLE", `The view ${view.name} can be read.`), ...findings] : findings;
    },
    discover: () => withConnection(server, CHECK_OPTIONS, async (database) => [await layoutOf(database, view)]),
    listTables: async () => [stream],
    async open(reader, context) {
      const run = await withConnection(server, context, (database) =>
        awaitResult(database, viewId, view.name, context).then(() => noteRun(database)),
      );
      return asViewSession(await source.open(reader, context), run, (position) =>
        withConnection(server, context, (database) => hasPassed(database, position)),
      );
    },
  };
}

/** A view is known by its id, whatever table or server holds its result. */
function asViewSession(
  session: SourceSession,
  run: string,
  isInPast: (position: Position) => Promise<boolean>,
): SourceSession {
  const [follow, changes] = [session.follow.bind(session), session.changes.bind(session)];
  const [currentPosition, snapshot] = [session.currentPosition.bind(session), session.snapshot.bind(session)];
  const overrides: Pick<SourceSession, "follow" | "changes" | "currentPosition" | "snapshot"> = {
    async follow(tables, from) {
      const isOwn = !from || from.run === run || (await isInPast(from));
      const continuity = await follow(tables, isOwn ? from : null);
      if (isOwn && continuity.state !== "foreign") return continuity;
      return { state: "lost", reason: "the views database is a new one, or was restored from a back-up" };
    },
    currentPosition: async () => ({ ...(await currentPosition()), run }),
    async snapshot(names, options) {
      const taken = await snapshot(names, options);
      return Object.assign(taken, { position: taken.position && { ...taken.position, run } });
    },
    async *changes(request) {
      // A retired result gives up its name before its rows are deleted, and those deletes are wanted.
      for await (const event of changes({ ...request, replaced: [] })) {
        yield event.kind === "boundary" ? { ...event, position: { ...event.position, run } } : event;
      }
    },
  };
  return Object.assign(session, overrides);
}

/** The layout that the result has or will have, from an empty table that goes with the connection. */
async function layoutOf(database: PostgresConnection, { name, shape }: ViewSourceSettings): Promise<Table> {
  const columns = shape.columns.map((column) => `${quoteName(column.name)} ${column.type}`);
  const model = await database.one<{ namespace: string; name: string }>(
    `BEGIN; CREATE TEMPORARY TABLE model (${columns.join(", ")});
     SELECT pg_my_temp_schema()::regnamespace::text AS namespace, 'model' AS name`,
  );
  const [table] = await describePostgresTables(database, [model], "");
  return withKey({ ...resultTable(name), kind: "table", columns: table!.columns, key: [], fingerprint: null }, shape);
}

async function awaitResult(
  database: PostgresConnection,
  viewId: string,
  name: string,
  { log, signal }: RunContext,
): Promise<void> {
  for (let pause = FIRST_PAUSE_MS; !(await findResult(database, viewId)); pause *= 2) {
    if (pause === FIRST_PAUSE_MS) log.info(`Waiting for the first result of the view ${name}.`);
    await sleep(Math.min(pause, LONGEST_PAUSE_MS), null, { signal });
  }
}
