import {
  type CheckpointChanges,
  INTERNAL_PREFIX,
  LARGE_BYTES,
  type NetChanges,
  Op,
  type Target,
  tableId,
  type Writer,
} from "@rowtide/core";
import { splitChanges } from "../sql/delta.ts";
import type { Dialect } from "../sql/dialect.ts";
import { applyDelta } from "../sql/merge.ts";
import { SqlWriter } from "../sql/writer.ts";
import { duckdbDialect } from "./dialect.ts";
import { rewritingDialect } from "./rewrites.ts";
import type { DuckdbSession } from "./session.ts";

/** Each mirror that is changed through a temporary table costs DuckDB about 1 MB until the commit. */
const MAX_DELTA_TABLES = 16;
/** Each table that is filled anew costs it about half of that. Unlike changes, copies need not share a commit. */
const MAX_REFILLS = 100;
const DELTA_VIEW = `temp.main.${INTERNAL_PREFIX}delta`;

/** Keeps the memory of a transaction that changes many mirrors low. */
export class DuckdbWriter extends SqlWriter<DuckdbSession> {
  readonly takesSmallBatches = true;
  /** The mirrors that this transaction changes through a temporary table, and those that it changes through a view. */
  private readonly throughTable = new Set<string>();
  private readonly throughView = new Set<string>();
  private refills = 0;

  override async publish(...publication: Parameters<Writer["publish"]>): Promise<void> {
    await super.publish(...publication);
    const [, previous] = publication;
    if (previous && ++this.refills >= MAX_REFILLS) await this.session.untilDue();
  }

  override commit(changes: CheckpointChanges): Promise<void> {
    this.refills = 0;
    this.throughTable.clear();
    this.throughView.clear();
    // The next commit may get a new engine, which has no temporary tables.
    this.deltaTables.clear();
    return super.commit(changes);
  }

  protected override createDelta(sql: string): Promise<void> {
    return super.createDelta(sql.replace("CREATE TEMPORARY TABLE", "$& IF NOT EXISTS"));
  }

  protected override async apply(target: Target, net: NetChanges): Promise<void> {
    const id = tableId(target);
    const { ops, rowCount } = net.batch;
    if (!this.throughView.has(id) && ops.subarray(0, rowCount).every((op) => op === Op.Insert)) {
      return super.apply(target, net);
    }
    // A mirror never goes back to the view, whose rows would be applied before those of the table.
    if (this.throughTable.size < MAX_DELTA_TABLES || !fitsView(target, net)) this.throughTable.add(id);
    if (this.throughTable.has(id)) return super.apply(target, net);

    this.throughView.add(id);
    const changes = splitChanges(target, net, false);
    const sqlIn = (dialect: Dialect): string =>
      applyDelta(dialect, target, DELTA_VIEW, changes, net.softDelete, this.extractedAt).join(";\n");
    const load = { table: DELTA_VIEW, batch: changes.delta, fresh: false, extractedAt: this.extractedAt };
    await this.session.applyThroughView(load, target, sqlIn(duckdbDialect), sqlIn(rewritingDialect));
  }
}

/** A view cannot be filled in from the mirror's rows, and would hold a large value once for each time it is read. */
function fitsView({ key, kept }: Target, { batch, origins }: NetChanges): boolean {
  return key.length > 0 && kept.length === 0 && origins.size === 0 && batch.data.length < LARGE_BYTES;
}
