import type { Store } from "../store/store.ts";

export const RETENTION = { days: 30, jobsPerConnection: 1000, linesPerJob: 2000, charactersPerLine: 4000 } as const;

/** Deletes old jobs with their logs, and credentials that have expired. A connection's last job always stays. */
export async function applyRetention(store: Store): Promise<void> {
  const oldest = new Date(Date.now() - RETENTION.days * 86_400_000).toISOString();
  await store.$executeRaw`
    DELETE FROM public.job WHERE id IN (
      SELECT id FROM (
        SELECT id, "endedAt", row_number() OVER (PARTITION BY "connectionId" ORDER BY id DESC) AS place
        FROM public.job WHERE "endedAt" IS NOT NULL
      ) AS finished
      WHERE place > ${RETENTION.jobsPerConnection} OR (place > 1 AND "endedAt" < ${oldest}::timestamp)
    )`;
  await store.credential.deleteMany({ where: { expiresAt: { lt: new Date() } } });
}
