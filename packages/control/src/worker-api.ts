/** What a worker needs of the platform. */
export { runDueCleanups } from "./catalog/cleanups.ts";
export {
  engineSettingsOf,
  findConnection,
  type LoadedConnection,
  readerOf,
  WITH_ENDPOINTS,
} from "./catalog/connections.ts";
export { connectorFor, destinationOf, settingsOf, sourceOf } from "./catalog/connectors.ts";
export { findFormerSlots, retireFormerSlots, sourceForJob } from "./catalog/former-slots.ts";
export { keysOf } from "./catalog/hash-keys.ts";
export { isForAnotherWorker, LOCAL_ROOT_LOCK, localRootRefusal } from "./catalog/local-root.ts";
export {
  admitTables,
  NOT_SYNCED,
  SCHEDULED_RECHECK_MS,
  type Survey,
  surveyTables,
  tableAdded,
} from "./catalog/new-tables.ts";
export { parkedOf, updateParked } from "./catalog/parked-streams.ts";
export {
  pauseForReview,
  type ReportedChange,
  type Reporter,
  type Review,
  settleChanges,
  spendApprovals,
  storeChanges,
} from "./catalog/schema-changes.ts";
export { MASK, secretsOf } from "./catalog/settings.ts";
export { isAlwaysOn, PROMPT_CHANNEL, promptWorkers } from "./continuous/prompts.ts";
export { sharesOfWork } from "./continuous/shares.ts";
export { lagOf, type Report, reportOf } from "./continuous/status.ts";
export { addJobSample, addSample } from "./continuous/throughput.ts";
export { tradeInDemoShop } from "./demo/demo.ts";
export { fireSchedules, offerDueJobs, QUEUED, requestCatchUp } from "./jobs/dispatch.ts";
export { CLEARING, STOP_CHANNEL, UNFINISHED } from "./jobs/jobs.ts";
export type { RequestedStream } from "./jobs/requested-streams.ts";
export { applyRetention, RETENTION } from "./jobs/retention.ts";
export { storeVerification } from "./jobs/verification.ts";
export { reportFault, writeLog } from "./report.ts";
export { openServices, type Services } from "./services.ts";
export { ABSENCE_MS, clientConfig, lockKey, WORKER_LOCK, WORKER_SESSION } from "./store/session.ts";
export {
  asJson,
  type JobRow,
  type LiveRow,
  lockRow,
  type Prisma,
  type Store,
  type Transaction,
} from "./store/store.ts";
export { ROLL_CALL_CHANNEL, WATCH_CHANNEL } from "./tail/protocol.ts";
export { catchUpView } from "./views/catch-up.ts";
export { preparedViewsDatabase, VIEW_TYPE, viewsDatabaseOf } from "./views/connectors.ts";
export { definitionOf, findFeedIds, findViews, type StoredView, VIEW_KEEPER } from "./views/stored.ts";
export { recordStanding, removeLeftover } from "./views/upkeep.ts";
export { sendAlerts } from "./watch/delivery.ts";
export { isWholeSync } from "./watch/facts.ts";
export { reviewConnections } from "./watch/review.ts";
export { watchRun } from "./watch/runs.ts";
export { guardSources } from "./watch/slot-guard.ts";
