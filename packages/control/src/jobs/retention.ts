import { deleteOldSamples } from "../continuous/throughput.ts";
import type { Store } from "../store/store.ts";

export const RETENTION = {
  days: 30,
  alertDays: 3,
  jobsPerConnection: 1000,
  linesPerJob: 2000,
  charactersPerLine: 4000,
  schemaChangesPerConnection: 5000,
  differencesPerJob: 10_000,
  differenceListsPerConnection: 20,
} as const;

/**
 * Deletes old jobs with their logs, old differences, schema changes, samples, incidents and alerts, and expired credentials.
 * A connection's last job stays, and so does its last verification. Scheduled syncs that went well push out only each
 * other, or a tight schedule would soon leave no trace of a failure.
 */
export async function applyRetention(store: Store): Promise<void> {
  const oldest = new Date(Date.now() - RETENTION.days * 86_400_000).toISOString();
  await store.$executeRaw`
    DELETE FROM public.job WHERE id IN (
      SELECT id FROM (
        SELECT id, "endedAt", row_number() OVER (
          PARTITION BY "connectionId", (trigger, type, status) = ('schedule', 'sync', 'succeeded') ORDER BY id DESC
        ) AS place
        FROM public.job WHERE "endedAt" IS NOT NULL
      ) AS finished
      WHERE place > ${RETENTION.jobsPerConnection} OR "endedAt" < ${oldest}::timestamp
      EXCEPT SELECT max(id) FROM public.job WHERE "endedAt" IS NOT NULL GROUP BY "connectionId"
      EXCEPT SELECT max(id) FROM public.job WHERE "verifiedStreams" IS NOT NULL GROUP BY "connectionId"
    )`;
  await store.$executeRaw`
    DELETE FROM public.difference WHERE "jobId" IN (
      SELECT id FROM (
        SELECT id, row_number() OVER (PARTITION BY "connectionId" ORDER BY id DESC) AS place
        FROM public.job WHERE EXISTS (SELECT FROM public.difference WHERE "jobId" = job.id)
      ) AS lists
      WHERE place > ${RETENTION.differenceListsPerConnection}
    )`;
  await store.$executeRaw`
    DELETE FROM public.schema_change WHERE id IN (
      SELECT id FROM (
        SELECT id, row_number() OVER (PARTITION BY "connectionId" ORDER BY id DESC) AS place FROM public.schema_change
      ) AS changes
      WHERE place > ${RETENTION.schemaChangesPerConnection}
    )`;
  await deleteOldSamples(store);
  await store.incident.deleteMany({ where: { resolvedAt: { lt: oldest } } });
  await store.alert.deleteMany({
    where: { createdAt: { lt: new Date(Date.now() - RETENTION.alertDays * 86_400_000) } },
  });
  await store.credential.deleteMany({ where: { expiresAt: { lt: new Date() } } });
}
