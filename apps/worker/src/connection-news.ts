import {
  pauseForReview,
  type Reporter,
  type Review,
  settleChanges,
  spendApprovals,
  storeChanges,
  type Transaction,
  updateParked,
} from "@rowtide/control/worker-api";
import type { SchemaChange, StreamProgress } from "@rowtide/engine";

/** Something that a run has learnt, which its connection keeps. */
export type News =
  | { readonly change: SchemaChange }
  /** The stream is done or parked. */
  | { readonly ended: StreamProgress }
  /** The changes that were reported so far will not be found again. */
  | { readonly changesCommitted: true }
  | { readonly review: Review }
  | { readonly appliedLayouts: readonly string[] };

/** The caller holds the connection's lock. */
export async function tellConnection(tx: Transaction, reporter: Reporter, news: readonly News[]): Promise<void> {
  const changes = news.flatMap((item) => ("change" in item ? item.change : []));
  const ended = news.flatMap((item) => ("ended" in item ? item.ended : []));
  await storeChanges(tx, reporter, changes);
  if (ended.length > 0) await updateParked(tx, reporter.connectionId, ended);
  for (const item of news) {
    if ("changesCommitted" in item) await settleChanges(tx, reporter.connectionId);
    if ("review" in item) await pauseForReview(tx, reporter, item.review);
    if ("appliedLayouts" in item) await spendApprovals(tx, reporter.connectionId, item.appliedLayouts);
  }
}
