import {
  type JobRow,
  pauseForReview,
  type Review,
  spendApprovals,
  storeChanges,
  type Transaction,
  updateParked,
} from "@rowtide/control/worker-api";
import type { SchemaChange, StreamProgress } from "@rowtide/engine";

/** Something that an attempt has learnt, which outlasts its job. */
export type News =
  | { readonly change: SchemaChange }
  /** The stream is done or parked. */
  | { readonly ended: StreamProgress }
  | { readonly review: Review }
  | { readonly appliedLayouts: readonly string[] };

/** The caller holds the connection's lock. */
export async function tellConnection(tx: Transaction, job: JobRow, news: readonly News[]): Promise<void> {
  const changes = news.flatMap((item) => ("change" in item ? item.change : []));
  const ended = news.flatMap((item) => ("ended" in item ? item.ended : []));
  await storeChanges(tx, job, changes);
  if (ended.length > 0) await updateParked(tx, job.connectionId, ended);
  for (const item of news) {
    if ("review" in item) await pauseForReview(tx, job, item.review);
    if ("appliedLayouts" in item) await spendApprovals(tx, job.connectionId, item.appliedLayouts);
  }
}
