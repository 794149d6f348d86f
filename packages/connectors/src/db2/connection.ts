import { addAbortListener } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { COPY_BATCH_BYTES, quoteName, RowtideError, tidyPem } from "@rowtide/core";
import { type Driver, type DriverConnection, type DriverResult, driverMissing, type Row } from "./driver.ts";
import { db2Error } from "./errors.ts";
import type { Db2Settings } from "./settings.ts";

const CONNECT_SECONDS = 10;
const LOCK_WAIT_SECONDS = 60;
/** Whatever the client's configuration says, no uncommitted row is read. */
const READ_ONLY = "FOR READ ONLY WITH CS";
export const FIRST_PAGE_ROWS = 16;
const MOST_PAGE_ROWS = 5000;

/** How many rows the page after this one should have, to take about so many bytes. */
export function nextPageRows(page: readonly Row[], bytes: number): number {
  let size = 1;
  for (const row of page) for (const value of row) size += 32 + (typeof value === "number" ? 0 : (value?.length ?? 0));
  return Math.max(Math.min(Math.floor((page.length * bytes) / size), page.length * 4, MOST_PAGE_ROWS), 2);
}

export interface Server {
  readonly settings: Db2Settings;
  loadDriver(): Promise<Driver>;
}

async function dial(driver: Driver, settings: Db2Settings): Promise<DriverConnection> {
  const { host, port, database, username, password = "", ssl_mode: tls } = settings;
  const parts = [`DATABASE=${database};HOSTNAME=${host};PORT=${port};PROTOCOL=TCPIP;UID=${username};PWD=${password}`];
  if (tls.mode !== "disabled") {
    parts.push(`Security=SSL;SSLClientHostnameValidation=${tls.mode === "verify_identity" ? "Basic" : "OFF"}`);
  }
  const authority = tls.mode !== "disabled" && tidyPem(tls.ca_certificate ?? "");
  // The driver takes a certificate only as a file.
  const folder = authority && (await mkdtemp(join(tmpdir(), "rowtide-db2-")));
  try {
    if (folder) {
      await writeFile(join(folder, "ca.pem"), `${authority}\n`);
      parts.push(`SSLServerCertificate=${join(folder, "ca.pem")}`);
    }
    return await driver.open(`${parts.join(";")};`, { connectTimeout: CONNECT_SECONDS });
  } finally {
    if (folder) await rm(folder, { recursive: true });
  }
}

/** One connection, for one statement at a time. */
export class Connection {
  readonly settings: Db2Settings;
  readonly signal: AbortSignal;
  private readonly opened: Promise<DriverConnection>;
  /** The driver's calls cannot be broken off, so the next one waits even for one that was given up. */
  private lastCall: Promise<unknown> = Promise.resolve();
  private isInTransaction = false;

  private constructor(driver: Driver, settings: Db2Settings, signal: AbortSignal) {
    this.settings = settings;
    this.signal = signal;
    this.opened = dial(driver, settings);
  }

  static async open(
    { settings, loadDriver }: Server,
    signal: AbortSignal,
    lockWaitSeconds = LOCK_WAIT_SECONDS,
  ): Promise<Connection> {
    const driver = await loadDriver();
    signal.throwIfAborted();
    const connection = new Connection(driver, settings, signal);
    try {
      await connection.run(`SET CURRENT LOCK TIMEOUT ${lockWaitSeconds}`);
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  /** A table of the capture schema, such as `REGISTER`. */
  control(table: string): string {
    return controlTable(this.settings, table);
  }

  async query(select: string): Promise<Row[]> {
    const rows: Row[] = [];
    for await (const page of this.pages(`${select} ${READ_ONLY}`, MOST_PAGE_ROWS)) rows.push(...page);
    return rows;
  }

  /** For a select of texts alone. */
  texts(select: string): Promise<(string | null)[][]> {
    return this.query(select) as Promise<(string | null)[][]>;
  }

  /** Waits for rows that are being changed. Some registry settings would skip them, though the change may be undone. */
  scan(select: string): AsyncGenerator<Row[]> {
    return this.pages(`${select} ${READ_ONLY} WAIT FOR OUTCOME`, FIRST_PAGE_ROWS);
  }

  /** Keeps writers from a table until the connection is closed. */
  async lock(table: string): Promise<void> {
    this.isInTransaction = true;
    await this.call((driver) => driver.beginTransaction());
    await this.run(`LOCK TABLE ${table} IN SHARE MODE`);
  }

  async close(): Promise<void> {
    const closing = this.call(async (driver) => {
      if (this.isInTransaction) await driver.rollbackTransaction().catch(() => {});
      await driver.close();
    });
    // Nothing was written, so nothing is lost with a connection that has already broken.
    await closing.catch(() => {});
  }

  private run(statement: string): Promise<unknown> {
    return this.call(async (driver) => (await driver.queryResult(statement))[0]?.close());
  }

  private async *pages(select: string, firstRows: number): AsyncGenerator<Row[]> {
    this.signal.throwIfAborted();
    const result = await this.call(async (driver) => (await driver.queryResult(select))[0] as DriverResult);
    try {
      if (!result.fetchN) throw driverMissing("but an older one is installed.");
      for (let count = firstRows; ; ) {
        const page = await this.call(() => result.fetchN(count, { fetchMode: 3 }));
        if (page.length > 0) yield page;
        if (page.length < count) return;
        count = nextPageRows(page, COPY_BATCH_BYTES);
      }
    } finally {
      await this.call(() => result.close()).catch(() => {});
    }
  }

  private call<Result>(step: (driver: DriverConnection) => Promise<Result>): Promise<Result> {
    const called = this.lastCall.then(() => this.opened).then(step);
    this.lastCall = called.catch(() => {});
    return new Promise((resolve, reject) => {
      const listener = addAbortListener(this.signal, () => reject(this.signal.reason));
      called
        .then(resolve, (error: unknown) => reject(error instanceof RowtideError ? error : db2Error(error)))
        .finally(() => listener[Symbol.dispose]());
    });
  }
}

export function controlTable({ replication_method }: Db2Settings, table: string): string {
  return `${quoteName(replication_method.capture_schema)}.IBMSNAP_${table}`;
}

export async function withConnection<Result>(
  server: Server,
  use: (connection: Connection) => Promise<Result>,
  signal = new AbortController().signal,
): Promise<Result> {
  const connection = await Connection.open(server, signal);
  try {
    return await use(connection);
  } finally {
    await connection.close();
  }
}
