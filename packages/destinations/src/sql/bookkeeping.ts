import {
  type CheckpointChanges,
  type CheckpointEntries,
  formatTooNew,
  INTERNAL_PREFIX,
  type Owner,
  quoteName,
  quoteTable,
  quoteText,
  type TableName,
  type TargetName,
  tableId,
} from "@rowtide/core";
import { internalName } from "./table-statements.ts";

export const FORMAT_VERSION = 1;
const OWN_TABLES = ["connections", "checkpoints", "tables"];

/** Runs a statement at once and returns its rows. Numbers are read as text. */
export type Query = <Row extends object>(sql: string) => Promise<Row[]>;

interface Listed {
  readonly namespace: string;
  readonly name: string | null;
  readonly stamped: boolean | null;
}

/** A connection's row in Rowtide's own table. */
export interface Head {
  readonly format: string;
  readonly epoch: string;
  readonly extracted_at: string;
}

export interface Attempt {
  readonly epoch: string;
  /** The latest `_airbyte_extracted_at` so far, in microseconds. */
  readonly extractedAt: number;
  readonly checkpoint: CheckpointEntries;
}

/** Rowtide's own three tables in a destination: each connection's epoch, its checkpoint, and the tables it made. */
export class Bookkeeping {
  readonly connections: string;
  protected readonly checkpoints: string;
  protected readonly tables: string;
  private readonly schema: string;
  protected readonly connectionId: string;
  protected readonly id: string;
  private readonly owners = new Map<string, Owner>();
  private readonly stamped = new Set<string>();
  private readonly ignoreCase: boolean;
  private readonly storedEntries = new Set<string>();
  private readonly schemas = new Set<string>();

  constructor(schema: string, connectionId: string, ignoreCase: boolean) {
    const own = (name: string): string => quoteTable({ namespace: schema, name: INTERNAL_PREFIX + name });
    this.connections = own("connections");
    this.checkpoints = own("checkpoints");
    this.tables = own("tables");
    this.schema = schema;
    this.ignoreCase = ignoreCase;
    this.connectionId = connectionId;
    this.id = quoteText(connectionId);
  }

  /** A query that has a row if Rowtide's own tables are all there. */
  get installed(): string {
    const names = OWN_TABLES.map((name) => quoteText(INTERNAL_PREFIX + name)).join(", ");
    return `SELECT 1 FROM information_schema.tables
      WHERE table_schema = ${quoteText(this.schema)} AND table_name IN (${names}) HAVING count(*) = ${OWN_TABLES.length}`;
  }

  /**
   * Reads what exists from `listing`, a query for the `namespace` and `name` of each schema and relation, and whether
   * it is `stamped` with the column `_airbyte_extracted_at`.
   */
  async survey(query: Query, listing: string): Promise<void> {
    for (const { namespace, name, stamped } of await query<Listed>(listing)) {
      this.schemas.add(namespace);
      if (name === null) continue;
      this.owners.set(this.nameOf({ namespace, name }), "someone else");
      if (stamped) this.stamped.add(this.nameOf({ namespace, name }));
    }
  }

  /** `keyed` adds primary keys, without which PostgreSQL refuses updates in a database that publishes all tables. */
  install(keyed: boolean): string {
    const key = (columns: string): string => (keyed ? `, PRIMARY KEY (${columns})` : "");
    return `${this.createSchema(this.schema)}
      CREATE TABLE IF NOT EXISTS ${this.connections} (connection_id text NOT NULL, format integer NOT NULL,
        epoch bigint NOT NULL, extracted_at bigint NOT NULL, writer text ${key("connection_id")});
      CREATE TABLE IF NOT EXISTS ${this.checkpoints} (connection_id text NOT NULL, entry text NOT NULL,
        value text NOT NULL ${key("connection_id, entry")});
      CREATE TABLE IF NOT EXISTS ${this.tables} (table_schema text NOT NULL, table_name text NOT NULL,
        connection_id text NOT NULL, behind boolean NOT NULL ${key("table_schema, table_name")})`;
  }

  /** Empty when the schema exists: PostgreSQL would ask for the right to create it all the same. */
  createSchema(name: string): string {
    if (this.schemas.has(name)) return "";
    this.schemas.add(name);
    return `CREATE SCHEMA IF NOT EXISTS ${quoteName(name)};`;
  }

  /** A query for the database session that the latest attempt recorded. */
  get recordedWriter(): string {
    return `SELECT writer FROM ${this.connections} WHERE connection_id = ${this.id}`;
  }

  /** Takes the next epoch. `writer` is an expression that identifies this database session. */
  async takeOver(query: Query, writer: string, listing: string): Promise<Attempt> {
    const head = await this.raiseEpoch(query, writer);
    if (Number(head.format) !== FORMAT_VERSION) throw formatTooNew(this.connections);
    // Only now, so that the last commit of an earlier attempt is seen whole or not at all.
    await this.survey(query, listing);
    const made = await query<TableName & { connection_id: string }>(
      `SELECT table_schema AS namespace, table_name AS name, connection_id FROM ${this.tables}`,
    );
    for (const table of made) {
      // The table that was recorded may be gone, and a user's own may stand in its place.
      if (table.connection_id !== this.connectionId || !this.stamped.has(this.nameOf(table))) continue;
      this.owners.set(this.nameOf(table), "this connection");
    }
    const checkpoint = await this.entries(query);
    for (const entry of checkpoint.keys()) this.storedEntries.add(entry);
    return { epoch: head.epoch, extractedAt: Number(head.extracted_at), checkpoint };
  }

  /** The checkpoint's entries, or those whose names start with `prefix`. */
  async entries(query: Query, prefix?: string): Promise<CheckpointEntries> {
    const named = prefix ? `AND position(${quoteText(prefix)} IN entry) = 1` : "";
    const entries = await query<{ entry: string; value: string }>(
      `SELECT entry, value FROM ${this.checkpoints} WHERE connection_id = ${this.id} ${named}`,
    );
    return new Map(entries.map(({ entry, value }) => [entry, JSON.parse(value)]));
  }

  owner(table: TableName): Owner {
    return this.owners.get(this.nameOf(table)) ?? "nobody";
  }

  /** Where this connection gathers a copy for the table. */
  stagingOf(table: TargetName): TableName {
    const owner = this.connectionId + (table.shard ? JSON.stringify(table.shard.value) : "");
    return { namespace: table.namespace, name: internalName("stage", table, owner) };
  }

  /** Records a new table as this connection's, in place of any earlier one of that name. */
  claim(table: TableName): string {
    this.owners.set(this.nameOf(table), "this connection");
    return `DELETE FROM ${this.tables} WHERE ${this.isRecordOf(table)};
      INSERT INTO ${this.tables} VALUES (${quoteText(table.namespace)}, ${quoteText(table.name)}, ${this.id}, false)`;
  }

  /** Ends the attempt of another connection that has made the table, so that the next one sees who has it now. */
  shutOutOwner(table: TableName): string {
    return `UPDATE ${this.connections} SET epoch = epoch + 1 WHERE connection_id <> ${this.id}
      AND connection_id IN (SELECT connection_id FROM ${this.tables} WHERE ${this.isRecordOf(table)})`;
  }

  store({ entries, standings }: CheckpointChanges): string {
    const flagging = [true, false].flatMap((behind) => {
      const tables = standings
        .filter(({ isBehind }) => isBehind === behind)
        .map(({ table }) => `table_schema = ${quoteText(table.namespace)} AND table_name = ${quoteText(table.name)}`);
      if (tables.length === 0) return [];
      return `UPDATE ${this.tables} SET behind = ${behind}
        WHERE connection_id = ${this.id} AND behind <> ${behind} AND (${tables.join(" OR ")})`;
    });
    return [...flagging, ...this.storeEntries(entries)].join(";\n");
  }

  /** An entry is updated where it stands. PostgreSQL then reuses its page, and adds nothing to the index. */
  private storeEntries(entries: CheckpointEntries): string[] {
    const added: string[] = [];
    const updates: string[] = [];
    for (const [name, value] of entries) {
      const [entry, text] = [quoteText(name), quoteText(JSON.stringify(value))];
      if (!this.storedEntries.has(name)) added.push(`(${this.id}, ${entry}, ${text})`);
      else
        updates.push(
          `UPDATE ${this.checkpoints} SET value = ${text} WHERE connection_id = ${this.id} AND entry = ${entry}`,
        );
      this.storedEntries.add(name);
    }
    return added.length > 0 ? [...updates, `INSERT INTO ${this.checkpoints} VALUES ${added.join(", ")}`] : updates;
  }

  /** Returns a row only while no later attempt has begun. */
  guard(attempt: Attempt, extractedAt: number): string {
    return `${this.updateIfHeld(attempt, extractedAt)} RETURNING 1`;
  }

  protected updateIfHeld(attempt: Attempt, extractedAt: number): string {
    return `UPDATE ${this.connections} SET extracted_at = ${extractedAt}
      WHERE connection_id = ${this.id} AND epoch = ${attempt.epoch}`;
  }

  protected async raiseEpoch(query: Query, writer: string): Promise<Head> {
    const mine = `connection_id = ${this.id}`;
    const [head] = await query<Head>(
      `INSERT INTO ${this.connections} SELECT ${this.id}, ${FORMAT_VERSION}, 0, 0, NULL
       WHERE NOT EXISTS (SELECT 1 FROM ${this.connections} WHERE ${mine});
       UPDATE ${this.connections} SET epoch = epoch + 1, writer = ${writer} WHERE ${mine}
       RETURNING format::text AS format, epoch::text AS epoch, extracted_at::text AS extracted_at`,
    );
    return head!;
  }

  private isRecordOf({ namespace, name }: TableName): string {
    const same = (a: string, b: string): string => (this.ignoreCase ? `lower(${a}) = lower(${b})` : `${a} = ${b}`);
    return `${same("table_schema", quoteText(namespace))} AND ${same("table_name", quoteText(name))}`;
  }

  private nameOf(table: TableName): string {
    return this.ignoreCase ? tableId(table).toLowerCase() : tableId(table);
  }
}
