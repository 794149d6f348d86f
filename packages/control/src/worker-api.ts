/** What a worker needs of the platform. */
export { findFormerSlots, readerOf, retireFormerSlots, runDueCleanups, sourceForJob } from "./catalog/cleanups.ts";
export { engineSettingsOf, findConnection, type LoadedConnection } from "./catalog/connections.ts";
export { connectorOf, destinationOf, settingsOf } from "./catalog/connectors.ts";
export { admitTables, NOT_SYNCED, surveyTables, tableAdded } from "./catalog/new-tables.ts";
export { updateParked } from "./catalog/parked-streams.ts";
export { pauseForReview, type Review, spendApprovals, storeChanges } from "./catalog/schema-changes.ts";
export { MASK, secretsOf } from "./catalog/settings.ts";
export { tradeInDemoShop } from "./demo/demo.ts";
export { fireSchedules, offerDueJobs } from "./jobs/dispatch.ts";
export { STOP_CHANNEL, UNFINISHED } from "./jobs/jobs.ts";
export { applyRetention, RETENTION } from "./jobs/retention.ts";
export { reportFault } from "./report.ts";
export { openServices, type Services } from "./services.ts";
export { ABSENCE_MS, clientConfig, lockKey, WORKER_LOCK } from "./store/session.ts";
export { asJson, type JobRow, lockRow, type Prisma, type Store, type Transaction } from "./store/store.ts";
