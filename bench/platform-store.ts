import {
  createConnection,
  type DatabaseServer,
  eventually,
  type Rowtide,
  type TestDatabase,
  untilStreaming,
} from "@rowtide/testkit";

export const [CONNECTIONS, JOBS, TABLES] = [200, 100_000, 20];
const CONTINUOUS = 10;
/** What retention leaves of a busy connection's jobs. The others share the rest. */
const MOST_JOBS = 1000;

export interface Crowd {
  /** The one with the most jobs. */
  readonly connectionId: string;
  readonly continuousId: string;
  readonly sourceId: string;
}

/** Every job is a copy of a real one, with its progress and log. One in a hundred has failed. */
function copiedJobs(connectionId: string, syncId: number, verifyId: number): string {
  return `
    CREATE TEMP TABLE planned AS
      WITH others AS (SELECT array_agg(id) AS ids FROM connection WHERE id <> '${connectionId}')
      SELECT nextval('job_id_seq') AS id, n, now() AT TIME ZONE 'UTC' - (${JOBS} - n) * interval '5 s' AS time,
        CASE WHEN n % ${JOBS / MOST_JOBS} = 0 THEN '${connectionId}' ELSE ids[1 + n % cardinality(ids)] END AS owner,
        CASE WHEN n % 47 = 0 THEN ${verifyId} ELSE ${syncId} END AS original, n % 101 = 0 AS failed
      FROM others, generate_series(1, ${JOBS}) AS n;
    INSERT INTO job (id, key, "connectionId", type, trigger, status, attempts, rows, bytes, progress, error,
        "verifiedStreams", "createdAt", "startedAt", "endedAt", "updatedAt")
      SELECT planned.id, gen_random_uuid(), owner, type, 'schedule', CASE WHEN failed THEN 'failed' ELSE status END, 1,
        rows, bytes, progress,
        CASE WHEN failed THEN '{"code": "CONNECTION_LOST", "message": "The server went away.", "hint": "Start it."}'::jsonb END,
        CASE WHEN NOT failed THEN "verifiedStreams" END, time, time, time + interval '1 s', time + interval '1 s'
      FROM planned JOIN job ON job.id = original ORDER BY n;
    INSERT INTO log_line ("jobId", "connectionId", time, level, message)
      SELECT planned.id, owner, planned.time, level, message FROM planned JOIN log_line ON "jobId" = original
      ORDER BY n, log_line.id;
    INSERT INTO incident ("connectionId", kind, level, code, message, hint, "openedAt", "resolvedAt")
      SELECT owner, 'failure', 'critical', 'CONNECTION_LOST', 'The server went away.', 'Start it.', time, time
      FROM planned WHERE failed;`;
}

/** As many as are kept of a connection that moves rows in every step. */
const SAMPLES = `
  INSERT INTO sample ("connectionId", "stepSeconds", time, rows, bytes, "lagSeconds", "caughtUp", "syncedAsOf")
    SELECT id, step, time, round(1000 * random()), round(100000 * random()), 10 * random(), false,
      CASE WHEN "scheduleType" <> 'continuous' THEN time END
    FROM (VALUES (5, 1440), (60, 2880), (3600, 744)) AS kept (step, count), generate_series(count, 1, -1) AS back,
      date_bin(step * interval '1 s', now() AT TIME ZONE 'UTC' - back * step * interval '1 s', 'epoch') AS time, connection
    ON CONFLICT DO NOTHING`;

/** Makes the connections through the API, and their past in the store. */
export async function fillStore(rowtide: Rowtide, store: TestDatabase, server: DatabaseServer): Promise<Crowd> {
  const [source, warehouse] = [await server.createDatabase(), await server.createDatabase()];
  for (let table = 0; table < TABLES; table++) {
    await source.query(`CREATE TABLE table_${table} AS SELECT id, md5(id::text) FROM generate_series(1, 100) AS id;
      ALTER TABLE table_${table} ADD PRIMARY KEY (id)`);
  }
  const ids: string[] = [];
  for (let index = 0; index < CONNECTIONS; index++) {
    const schedule = index < CONTINUOUS ? { scheduleType: "continuous" } : { cronExpression: "0 0 1 7 *" };
    const destination = { destinationType: "postgres", ...warehouse.configuration, schema: `copy_${index}` };
    const fields = { name: `Connection ${index}`, schedule };
    ids.push(await createConnection(rowtide, { sourceType: "postgres", ...source.configuration }, destination, fields));
    if (index < CONTINUOUS) await untilStreaming(rowtide, ids[index]!);
  }
  const connectionId = ids.at(-1)!;
  const sync = await rowtide.sync(connectionId);
  const verify = await rowtide.jobEnd((await rowtide.api("POST", "/jobs", { connectionId, jobType: "verify" })).jobId);
  await store.query(`${copiedJobs(connectionId, sync.jobId, verify.jobId)} ${SAMPLES}`);
  // The worker takes every job into its totals once, which would otherwise run during the timings.
  const unseen = `SELECT FROM job JOIN watch USING ("connectionId") WHERE id > (memory ->> 'lastJobId')::int LIMIT 1`;
  await eventually(async () => (await store.query(unseen)).length === 0, { intervalMs: 1000, timeoutMs: 300_000 });
  await store.query("VACUUM ANALYZE");
  const { sourceId } = await rowtide.api("GET", `/connections/${connectionId}`);
  return { connectionId, continuousId: ids[0]!, sourceId };
}
