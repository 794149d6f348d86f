import {
  type CheckpointChanges,
  type DeletionMark,
  type MirrorCascade,
  type NetChanges,
  type PublishMode,
  quoteTable,
  quoteText,
  type Reshaping,
  type TableName,
  type Target,
} from "@rowtide/core";
import { postgresDialect, WideWriter } from "@rowtide/destinations/postgres";
import { CATALOG } from "../names.ts";
import { dropJoinIndexes, LOCK, type MirrorLayout } from "./catalog.ts";

const idOf = (table: TableName): string => quoteText(quoteTable(table));

/**
 * Writes the mirrors that views read, and brings the live views up to date before each commit. It leaves those whose
 * input is altered, copied again or left behind as they are, to be built again.
 */
export class InputWriter extends WideWriter {
  private holdsLock = false;
  private readonly changed = new Set<string>();

  override async merge(target: Target, net: NetChanges): Promise<void> {
    await this.change(target);
    await super.merge(target, net);
  }

  override async cascade(target: Target, cascade: MirrorCascade): Promise<void> {
    await this.change(target);
    await super.cascade(target, cascade);
  }

  override async empty(target: Target, mark: DeletionMark | null): Promise<void> {
    await this.change(target);
    await super.empty(target, mark);
  }

  override async alter(target: Target, previous: Reshaping): Promise<void> {
    await this.redefine(target);
    await super.alter(target, previous);
  }

  override async publish(
    target: Target,
    previous: Reshaping | null,
    mode: PublishMode,
    mark: DeletionMark,
  ): Promise<void> {
    await this.redefine(target);
    await super.publish(target, previous, mode, mark);
  }

  override async commit(changes: CheckpointChanges): Promise<void> {
    const statements = changes.standings.map(({ table, isBehind }) => recordMirror(table, isBehind));
    if (this.changed.size > 0) statements.push(`SELECT ${CATALOG}.step_all(ARRAY[${[...this.changed].join(", ")}])`);
    const stepped = statements.length > 0 && this.locked(statements);
    this.changed.clear();
    this.holdsLock = false;
    await Promise.all([stepped, super.commit(changes)]);
  }

  private async change(target: Target): Promise<void> {
    this.changed.add(idOf(target));
    if (!this.holdsLock) await this.locked([]);
  }

  private redefine(target: Target): Promise<void> {
    this.session.workFor(target);
    return this.locked([
      `SELECT ${CATALOG}.unsettle(${idOf(target)})`,
      // They are named for their columns, which may be about to change their names or types.
      dropJoinIndexes(`indrelid = to_regclass(${idOf(target)})`),
    ]);
  }

  private locked(statements: readonly string[]): Promise<void> {
    const first = this.holdsLock ? [] : [LOCK];
    this.holdsLock = true;
    return this.session.run([...first, ...statements].join(";\n"));
  }
}

/** A source column can be dropped with no change to the mirror, which keeps it. The views that read it must not go on. */
function recordMirror(target: Target, isBehind: boolean): string {
  const columns = target.columns.flatMap((column) =>
    column.source === null || column.overflows
      ? []
      : { name: column.source, storedAs: column.name, type: postgresDialect.typeOf(column) },
  );
  const key = target.key.map((name) => columns.find(({ storedAs }) => storedAs === name)!.name);
  const layout: MirrorLayout = { columns, key, keyMayBeNull: target.keyMayBeNull ?? false };
  return `WITH altered AS (
      INSERT INTO ${CATALOG}.mirrors AS known VALUES (${idOf(target)}, ${quoteText(JSON.stringify(layout))}, ${isBehind})
      ON CONFLICT (id) DO UPDATE SET layout = excluded.layout, is_behind = excluded.is_behind
      WHERE (known.layout, known.is_behind) <> (excluded.layout, excluded.is_behind) RETURNING id)
    SELECT ${CATALOG}.unsettle(id) FROM altered`;
}
