import { EXTRACTED_AT, quoteText, type TableName } from "@rowtide/core";
import { type Attempt, Bookkeeping, FORMAT_VERSION, type Head, type Query } from "../sql/bookkeeping.ts";
import type { Catalog } from "./catalog.ts";
import { tableOptions } from "./definitions.ts";
import { type FollowUp, followUp } from "./follow-ups.ts";
import { interimTablePrefix } from "./tables.ts";

/** Rowtide's own tables in MySQL. Its methods count on the connection's lock being held. */
export class MysqlBookkeeping extends Bookkeeping {
  private readonly query: Query;
  private readonly catalog: Catalog;

  constructor(database: string, connectionId: string, query: Query, catalog: Catalog) {
    super(database, connectionId, true);
    this.query = query;
    this.catalog = catalog;
  }

  /** Finishes what the last commit left to do, clears away what no commit took, and takes the next epoch. */
  async open(collation: string): Promise<Attempt> {
    const { query } = this;
    if ((await query(this.installed)).length === 0) await query(this.createTables(tableOptions(collation)));
    const [left] = await query<{ follow_ups: string | null }>(
      `SELECT follow_ups FROM ${this.connections} WHERE connection_id = ${this.id} AND format = ${FORMAT_VERSION}`,
    );
    await this.followUp(JSON.parse(left?.follow_ups ?? "[]"));

    const tables =
      "SELECT table_schema AS namespace, table_name AS name, NULL AS stamped FROM information_schema.tables";
    const schemas = await query<{ name: string }>(
      `SELECT DISTINCT table_schema AS name FROM ${this.tables} WHERE connection_id = ${this.id}`,
    );
    // MariaDB opens every table whose columns it lists, so it is asked about these schemas alone.
    const stamped = schemas.map(
      ({ name }) => `SELECT table_schema, table_name, 1 FROM information_schema.columns
        WHERE table_schema = ${quoteText(name)} AND column_name = '${EXTRACTED_AT}'`,
    );
    const listing = [tables, "SELECT schema_name, NULL, NULL FROM information_schema.schemata", ...stamped];
    const attempt = await this.takeOver(query, "NULL", listing.join(" UNION ALL "));

    const isInterim = `instr(table_name, ${quoteText(interimTablePrefix(this.connectionId))}) = 1`;
    for (const table of await query<TableName>(`${tables} WHERE ${isInterim}`)) {
      await followUp(this.catalog, { kind: "drop", table });
    }
    return attempt;
  }

  /** The statement that records what is left to do after a commit. */
  remember(steps: readonly FollowUp[]): string {
    const value = steps.length > 0 ? quoteText(JSON.stringify(steps)) : "NULL";
    return `UPDATE ${this.connections} SET follow_ups = ${value} WHERE connection_id = ${this.id}`;
  }

  async followUp(steps: readonly FollowUp[]): Promise<void> {
    for (const [index, step] of steps.entries()) {
      await followUp(this.catalog, step);
      await this.query(this.remember(steps.slice(index + 1)));
    }
  }

  override guard(attempt: Attempt, extractedAt: number): string {
    return this.updateIfHeld(attempt, extractedAt);
  }

  protected override async raiseEpoch(query: Query): Promise<Head> {
    await query(`INSERT INTO ${this.connections} VALUES (${this.id}, ${FORMAT_VERSION}, 1, 0, NULL)
      ON DUPLICATE KEY UPDATE epoch = epoch + 1`);
    const [head] = await query<Head>(
      `SELECT format, epoch, extracted_at FROM ${this.connections} WHERE connection_id = ${this.id}`,
    );
    return head!;
  }

  private createTables(options: string): string {
    const id = "connection_id VARBINARY(255) NOT NULL";
    return `CREATE TABLE IF NOT EXISTS ${this.connections} (${id} PRIMARY KEY, format INT NOT NULL,
        epoch BIGINT NOT NULL, extracted_at BIGINT NOT NULL, follow_ups LONGTEXT) ${options};
      CREATE TABLE IF NOT EXISTS ${this.checkpoints} (${id}, entry VARBINARY(2800) NOT NULL, value LONGTEXT NOT NULL,
        PRIMARY KEY (connection_id, entry)) ${options};
      CREATE TABLE IF NOT EXISTS ${this.tables} (table_schema VARCHAR(64) NOT NULL, table_name VARCHAR(64) NOT NULL,
        ${id}, behind BOOLEAN NOT NULL, PRIMARY KEY (table_schema, table_name)) ${options}`;
  }
}
