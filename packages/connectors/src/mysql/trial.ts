import {
  type Batch,
  type Doubt,
  Op,
  type Position,
  type SourceEvent,
  type SourceSession,
  type Table,
} from "@rowtide/core";
import { mysqlSource } from "./index.ts";

interface Queryable {
  query(sql: string): Promise<Record<string, string>[]>;
}

interface Configured extends Queryable {
  readonly configuration: object;
}

export type Cells = (string | null | undefined)[];

export interface Changes {
  /** Such as `insert t 1|a`, in log order. */
  readonly lines: string[];
  readonly batches: Record<string, Batch[]>;
  readonly doubts: `${string} ${Doubt["cause"]}`[];
  readonly boundaries: Position[];
  readonly events: SourceEvent[];
}

const OP_NAMES = Object.fromEntries(Object.entries(Op).map(([name, op]) => [op, name.toLowerCase()]));

export function rowsOf(batches: readonly Batch[]): Cells[] {
  return batches.flatMap((batch) =>
    Array.from({ length: batch.rowCount }, (_, row) => batch.columns.map((_, column) => batch.text(row, column))),
  );
}

export async function isMariadb(server: Queryable): Promise<boolean> {
  return (await server.query("SELECT VERSION() AS version"))[0]!.version!.includes("MariaDB");
}

/** Makes the user that the manual asks for, with nothing more. */
export async function createReader(server: Queryable): Promise<void> {
  await server.query(`CREATE USER reader IDENTIFIED BY 'secret';
    GRANT SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader`);
}

/** For tests: drives the source as the engine does, with a new session and a stored checkpoint for each sync. */
export class Trial {
  position: Position | null = null;
  tables: Table[] = [];
  private readonly configuration: object;

  constructor(database: { readonly configuration: object }, overrides: object = {}) {
    this.configuration = { ...database.configuration, username: "reader", password: "secret", ...overrides };
  }

  async withSession<Result>(
    use: (session: SourceSession) => Promise<Result>,
    signal: AbortSignal = new AbortController().signal,
  ): Promise<Result> {
    const log = { info: (): void => {}, warn: (): void => {} };
    const session = await this.source.open({ connectionId: "trial", ordinal: 1 }, { signal, log });
    try {
      return await use(session);
    } finally {
      await session.close();
    }
  }

  get source(): ReturnType<typeof mysqlSource.create> {
    return mysqlSource.create(mysqlSource.settings.parse(this.configuration), "trial");
  }

  /** Copies these tables, or all, and starts to follow them. */
  async copy(...only: string[]): Promise<Record<string, Batch[]>> {
    const names = (await this.source.discover()).filter(({ name }) => only.length === 0 || only.includes(name));
    return this.withSession(async (session) => {
      await session.follow(names, null);
      const snapshot = await session.snapshot(names, { positioned: true });
      const copied: Record<string, Batch[]> = {};
      for (const table of snapshot.tables) {
        copied[table.name] = [];
        for await (const batch of snapshot.read(table, table.columns)) copied[table.name]!.push(batch);
      }
      await snapshot.close();
      this.position = snapshot.position;
      this.tables = snapshot.tables.filter((table) => !table.captureObstacle);
      return copied;
    });
  }

  sync(options: { readonly until?: Position; readonly mirror?: boolean } = {}): Promise<Changes> {
    return this.withSession(async (session) => {
      const { tables, from } = JSON.parse(JSON.stringify({ tables: this.tables, from: this.position }));
      const existing = (await session.describe(tables)).map(({ name }) => name);
      for (const [index, table] of tables.entries()) {
        if (!existing.includes(table.name)) tables[index] = (await session.findRenamed!(table, from)) ?? table;
      }
      this.tables = tables;
      const continuity = await session.follow(tables, from);
      if (continuity.state !== "intact") throw new Error(`${continuity.state}: ${continuity.reason}`);
      const until = options.until ?? (await session.currentPosition());
      const request = { tables, present: await session.describe(tables), from, until };
      const changes: Changes = { lines: [], batches: {}, doubts: [], boundaries: [], events: [] };
      const lines: [number, string][] = [];
      for await (const event of session.changes({ ...request, appended: options.mirror ? [] : tables })) {
        changes.events.push(event);
        if (event.kind === "boundary") changes.boundaries.push(event.position);
        else if (event.kind === "doubt") changes.doubts.push(`${event.table.name} ${event.doubt.cause}`);
        else if (event.kind === "truncate") lines.push([event.ordinal, `truncate ${event.table.name}`]);
        else if (event.kind === "schema") {
          this.tables = this.tables.map((table) => (table.name === event.table.name ? event.table : table));
        } else if (event.kind === "batch") {
          const { batch, table } = event;
          changes.batches[table.name] = [...(changes.batches[table.name] ?? []), batch];
          rowsOf([batch]).forEach((cells, row) => {
            const values = cells.map((cell) => (cell === undefined ? "absent" : String(cell))).join("|");
            lines.push([batch.ordinals[row]!, `${OP_NAMES[batch.ops[row]!]} ${table.name} ${values}`]);
          });
        }
      }
      this.position = changes.boundaries.at(-1)!;
      return { ...changes, lines: lines.sort(([a], [b]) => a - b).map(([, line]) => line) };
    });
  }
}

interface Following<Database> {
  readonly database: Database;
  readonly trial: Trial;
  readonly run: Queryable["query"];
  /** Runs statements, and then a sync. */
  after(sql: string, options?: { readonly mirror: boolean }): Promise<Changes>;
}

/** A new database whose tables, or these among them, have been copied. */
export async function startFollowing<Database extends Configured>(
  server: { createDatabase(): Promise<Database> },
  setup: string,
  tables: string[],
): Promise<Following<Database>> {
  const database = await server.createDatabase();
  await database.query(setup);
  const trial = new Trial(database);
  await trial.copy(...tables);
  const after: Following<Database>["after"] = (sql, options) => database.query(sql).then(() => trial.sync(options));
  return { database, trial, after, run: database.query };
}
