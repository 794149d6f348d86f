import {
  type BinaryRows,
  type DeletionMark,
  EXTRACTED_AT,
  type PublishMode,
  quoteName,
  quoteText,
  type Target,
} from "@rowtide/core";
import { stagingTable } from "../sql/table-statements.ts";
import { SqlWriter } from "../sql/writer.ts";
import type { PostgresSession } from "./session.ts";

/** Also takes another PostgreSQL's rows as they are. They lack Rowtide's columns, so those come from defaults. */
export class PostgresWriter extends SqlWriter<PostgresSession> {
  /** The columns of the staging table that have a default for now. */
  private defaulted: string[] = [];

  async writeStagedBinary(target: Target, rows: BinaryRows, stamps: readonly (string | null)[]): Promise<void> {
    const names = target.columns.map(({ name }) => name);
    const copied = names.slice(0, names.length - stamps.length);
    if (this.defaulted.length === 0) {
      this.defaulted = [...names.slice(copied.length), EXTRACTED_AT];
      const values = [...stamps, this.extractedAt].map((value) => (value === null ? "NULL" : quoteText(value)));
      await this.alterDefaults(target, (index) => `SET DEFAULT ${values[index]}`);
    }
    await this.session.loadBinary(stagingTable(target), copied, rows.bytes);
  }

  override async publish(
    target: Target,
    previous: Target | null,
    mode: PublishMode,
    mark: DeletionMark,
  ): Promise<void> {
    if (this.defaulted.length > 0) await this.alterDefaults(target, () => "DROP DEFAULT");
    this.defaulted = [];
    await super.publish(target, previous, mode, mark);
  }

  private alterDefaults(target: Target, action: (index: number) => string): Promise<void> {
    const changes = this.defaulted.map((name, index) => `ALTER COLUMN ${quoteName(name)} ${action(index)}`);
    return this.session.run(`ALTER TABLE ${stagingTable(target)} ${changes.join(", ")}`);
  }
}
