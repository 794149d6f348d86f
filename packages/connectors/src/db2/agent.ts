import { setTimeout as sleep } from "node:timers/promises";
import {
  type Column,
  durationInWords,
  errorCode,
  type Log,
  type Position,
  quoteName,
  quoteText,
  RowtideError,
} from "@rowtide/core";
import { localTime, offsetOf } from "./clock.ts";
import type { Connection } from "./connection.ts";
import { TABLE_CHANGED } from "./errors.ts";
import type { Db2Settings } from "./settings.ts";

export const LOG_COLUMNS: readonly Column[] = [
  { name: "_ab_cdc_commit_lsn", type: { kind: "text" }, sourceType: "VARCHAR(16) FOR BIT DATA" },
];

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [10, 500];
const NOTICE_MS = 15_000;
/** A synchtime that is further ahead of the clock was written before the clock was put back. */
const CLOCK_SLACK = 60e6;

export type Db2Position = {
  readonly version: 1;
  /** In hex. Every commit up to it has been read. */
  readonly sequence: string;
  /** No later commit is older. In microseconds since 1970. */
  readonly time: number;
  /** When the database was created. */
  readonly database: string;
  /** Where in the log the agent was last started cold. */
  readonly coldStart: string | null;
};

export function db2Position(position: Position): Db2Position {
  if (position.version === 1 && /^[\dA-F]+$/.test(String(position.sequence))) return position as Db2Position;
  throw new RowtideError("CHECKPOINT_UNREADABLE", "The checkpoint holds no Db2 position that this release can read.", {
    hint: "Upgrade Rowtide, or clear the connection.",
  });
}

/** How far the capture agent has come. */
export interface Agent {
  /** The change tables are complete up to here. */
  readonly position: Db2Position;
  /** The server's clock, in microseconds since 1970, and how far its local time is ahead of that. */
  readonly now: number;
  readonly offset: number;
  readonly retentionSeconds: number | null;
  readonly commitSeconds: number;
}

export function serviceSql({ replication_method: { capture_schema: schema } }: Db2Settings, command: string): string {
  return `VALUES ${quoteName(schema)}.ASNCDCSERVICES('${command}', ${quoteText(schema.toLowerCase())});`;
}

export function captureStopped(settings: Db2Settings, message: string): RowtideError {
  return new RowtideError("DB2_CAPTURE_STOPPED", message, {
    hint: `IBMSNAP_CAPTRACE says why it stopped. Start it warm with asncap, or run: ${serviceSql(settings, "start")}`,
    retryable: true,
  });
}

export async function readAgent(connection: Connection): Promise<Agent> {
  const [register, parameters] = [connection.control("REGISTER"), connection.control("CAPPARMS")];
  const [row] = await connection
    .texts(`SELECT HEX(g.SYNCHPOINT), VARCHAR(g.SYNCHTIME), (SELECT MAX(HEX(CD_NEW_SYNCHPOINT)) FROM ${register}),
      VARCHAR(CURRENT TIMESTAMP), VARCHAR(CURRENT TIMEZONE),
      (SELECT MAX(HEX(CAPTURE_FIRST_SEQ)) FROM ${connection.control("RESTART")}),
      (SELECT VARCHAR(CREATE_TIME) FROM SYSCAT.TABLES WHERE TABSCHEMA = 'SYSIBM' AND TABNAME = 'SYSTABLES'),
      (SELECT VARCHAR(MIN(RETENTION_LIMIT)) FROM ${parameters}), (SELECT VARCHAR(MAX(COMMIT_INTERVAL)) FROM ${parameters})
      FROM ${register} g WHERE g.GLOBAL_RECORD = 'Y'`)
    .catch((cause: unknown) => {
      if (errorCode(cause) !== TABLE_CHANGED) throw cause;
      throw new RowtideError("DB2_CAPTURE_NOT_SET_UP", `SQL replication is not set up: ${(cause as Error).message}`, {
        hint: "Create its control tables, as docs/sources/db2.md shows, or set capture_schema to the schema that has them.",
        cause,
      });
    });
  const [synchpoint, synchtime, newest, now, zone, coldStart = null, database, retention, commitSeconds] = row ?? [];
  if (!synchpoint || !synchtime) throw captureStopped(connection.settings, "The capture agent has not run yet.");
  const offset = offsetOf(zone!);
  const sequence = newest && newest > synchpoint ? newest : synchpoint;
  return {
    position: { version: 1, sequence, time: localTime(synchtime) - offset, database: database!, coldStart },
    now: localTime(now!) - offset,
    offset,
    retentionSeconds: retention ? Number(retention) * 60 : null,
    commitSeconds: Number(commitSeconds),
  };
}

/** Looks at the agent again and again, and throws once it has stood still for too long. At the log's end it moves its synchtime. */
export async function* watchAgent(connection: Connection): AsyncGenerator<Agent, never> {
  const { settings, signal } = connection;
  let moved = { to: "", at: 0 };
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const agent = await readAgent(connection);
    const place = `${agent.position.sequence} ${agent.position.time}`;
    if (place !== moved.to) moved = { to: place, at: performance.now() };
    const seconds = (performance.now() - moved.at) / 1000;
    if (seconds > settings.replication_method.capture_timeout_seconds) {
      throw captureStopped(settings, `The capture agent has made no progress for ${durationInWords(seconds)}.`);
    }
    yield agent;
    await sleep(pause, null, { signal }).catch(() => signal.throwIfAborted());
  }
}

/** A position after every transaction that has committed by now, once the agent has come that far. */
export async function awaitAgent(connection: Connection, log: Log): Promise<Db2Position> {
  const looks = watchAgent(connection);
  let start = (await looks.next()).value;
  for (let noticedAt = Date.now(); ; ) {
    const agent = (await looks.next()).value;
    const { position, now, offset } = agent;
    if (offset !== start.offset) start = agent;
    if (position.time > start.now && position.time < now + CLOCK_SLACK) return position;
    if (Date.now() - noticedAt < NOTICE_MS) continue;
    log.info(`Waiting for Db2's capture agent, which is ${durationInWords((now - position.time) / 1e6)} behind.`);
    noticedAt = Date.now();
  }
}
