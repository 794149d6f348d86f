import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { API, openTestPlatform } from "../../test/platform.ts";

const postgres = await startPostgres();
const { platform, store, ok, call, addCars } = await openTestPlatform(postgres);
afterAll(async () => {
  await platform.close();
  await postgres.stop();
});

const [cars, other] = [await addCars(), await addCars()];
const path = `/connections/${cars.connectionId}`;
const minute = (n) => `timestamp '2026-01-01' + ${n} * interval '1 minute'`;

/** Job n is made in minute n. */
await store.query(`
  INSERT INTO job (id, key, "connectionId", type, trigger, status, attempts, rows, "createdAt", "updatedAt")
  SELECT n, gen_random_uuid(), '${cars.connectionId}', 'sync', 'schedule', 'succeeded', 1, 2, ${minute("n")}, now()
  FROM generate_series(1, 100) n;
  UPDATE job SET status = 'failed', error = '{"code": "GONE", "message": "It is gone.", "hint": "Bring it back."}' WHERE id = 20;
  UPDATE job SET attempts = 2 WHERE id = 21;
  UPDATE job SET trigger = 'manual' WHERE id = 70;
  UPDATE job SET "connectionId" = '${other.connectionId}' WHERE id IN (90, 91);
  INSERT INTO schema_change ("connectionId", namespace, name, kind, message, digest, "createdAt")
  VALUES ('${cars.connectionId}', 'public', 'cars', 'column_added', 'A column.', 'a', ${minute(50)});
  INSERT INTO incident ("connectionId", kind, level, code, message, hint, "openedAt", "resolvedAt")
  SELECT '${cars.connectionId}', kind, 'warning', 'X', 'Trouble.', '', ${minute("n")}, now()
  FROM (VALUES ('failure', 20), ('schema_change', 51)) AS alerts (kind, n)`);

const timeline = async (query = "") =>
  (await ok("GET", `${path}/timeline?${query}`)).data.map(({ kind, job, incident, routineSyncs }) => [
    job?.jobId ?? incident?.kind ?? kind,
    routineSyncs?.count ?? 0,
  ]);

test("the timeline lists what matters, newest first, and counts each routine sync once", async () => {
  const all = [
    [70, 28],
    ["schema_change", 20],
    [21, 28],
    ["failure", 0],
    [20, 0],
    [1, 18],
    ["created", 0],
  ];
  expect(await timeline()).toEqual(all);
  const pages = await Promise.all([0, 2, 4, 6].map((offset) => timeline(`limit=2&offset=${offset}`)));
  expect(pages.flat()).toEqual(all);
  expect(await ok("GET", `${path}/timeline?limit=1`)).toMatchObject({
    data: [{ routineSyncs: { rows: 56, lastAt: "2026-01-01T01:40:00.000Z" } }],
    next: expect.stringContaining("offset=1"),
  });
});

test("the timeline is filtered, and a failure comes with its remedy", async () => {
  expect((await timeline("show=jobs&limit=3")).flat()).toEqual([100, 0, 99, 0, 98, 0]);
  expect((await timeline("show=alerts")).flat()).toEqual(["schema_change", 0, "failure", 0]);
  expect((await ok("GET", `${path}/timeline?show=schema_changes`)).data).toMatchObject([
    { schemaChange: { message: "A column." } },
  ]);
  expect((await ok("GET", `${path}/timeline?show=+Failures`)).data).toMatchObject([
    { job: { jobId: 20, error: { hint: "Bring it back." } } },
  ]);
});

test("a scheduled sync that is under way is listed once it has taken a while", async () => {
  await store.query(`UPDATE job SET status = 'running', "createdAt" = now() + interval '1 day' WHERE id = 100`);
  expect((await timeline())[0]).toEqual([70, 27]);
  await store.query(`UPDATE job SET "createdAt" = ${minute(100)} WHERE id = 100`);
  expect((await timeline())[0]).toEqual([100, 0]);
});

const LINES = [
  [1, "info", "100% of a_b"],
  [1, "warn", "C:\\Café (x) \uFFFD"],
  [2, "error", "GONE: It is gone.\nBring it back."],
  [null, "info", "axb streams"],
];
const write = (jobId, level, message, { connectionId } = cars) =>
  store.query(
    `INSERT INTO log_line ("connectionId", "jobId", time, level, message) VALUES ($1, $2, '2026-01-01', $3, $4)`,
    [connectionId, jobId, level, message],
  );
for (const line of LINES) await write(...line);
await write(90, "error", "100% of another connection", other);

const read = (query) => ok("GET", `${path}/logs?${new URLSearchParams(query)}`);
const messages = ({ data }) => data.map(({ message }) => message);

test.each([
  [{}, [0, 1, 2, 3]],
  [{ search: "%" }, [0]],
  [{ search: "a_b" }, [0]],
  [{ search: "a.b" }, []],
  [{ search: "\\" }, [1]],
  [{ search: " :\\CAFÉ (X " }, [1]],
  [{ search: "\0" }, [1]],
  [{ search: "***=[[:alpha:]]' OR ''='" }, []],
  [{ level: "WARN" }, [1, 2]],
  [{ level: "error", search: "back" }, [2]],
  [{ jobId: 1 }, [0, 1]],
  [{ jobId: 90 }, []],
])("the log of all jobs and the continuous sync is searched with %j", async (query, found) => {
  expect(messages(await read(query))).toEqual(found.map((index) => LINES[index][2]));
});

test("the log is read back from its end, and followed", async () => {
  const end = await read({ limit: 3 });
  expect(end).toMatchObject({ data: [{ jobId: 1 }, { jobId: 2 }, { message: "axb streams" }], hasMore: true });
  expect(await read({ before: end.before })).toMatchObject({ data: [{ message: "100% of a_b" }], hasMore: false });
  expect(await read({ after: end.after })).toMatchObject({ data: [], after: end.after, hasMore: false });
  for (const message of ["one", "two", "three"]) await write(3, "info", message);
  const next = await read({ after: end.after, limit: 2 });
  expect([messages(next), next.hasMore]).toEqual([["one", "two"], true]);
  expect(messages(await read({ after: next.after }))).toEqual(["three"]);
});

test("a long log is searched a stretch at a time, and downloaded whole", async () => {
  await store.query(`INSERT INTO log_line ("connectionId", time, level, message)
    SELECT '${cars.connectionId}', now(), 'info', n FROM generate_series(1, 21000) n`);
  const first = await read({ search: "gone" });
  expect(first).toMatchObject({ data: [], hasMore: true });
  expect(await read({ search: "gone", before: first.before })).toMatchObject({ data: [{ jobId: 2 }], hasMore: false });

  const headers = { authorization: "Bearer test-token" };
  const download = async (query) =>
    (await platform.fetch(new Request(`${API}${path}/logs/download?${query}`, { headers }))).text();
  expect(await download("level=error")).toBe(
    "2026-01-01T00:00:00.000Z ERROR [job 2] GONE: It is gone.\n  Bring it back.\n",
  );
  const numbers = (await download("")).match(/(?<=INFO {2})\d+$/gm);
  expect(numbers.join()).toBe(Array.from({ length: 21_000 }, (_, index) => index + 1).join());
});

test.each([
  [`${path}/timeline?show=nothing`, 400],
  [`${path}/logs?before=5&after=1`, 400],
  [`${path}/logs?jobId=99999999999`, 400],
  [`${path}/logs?search=${"x".repeat(201)}`, 400],
  [`/connections/${crypto.randomUUID()}/timeline`, 404],
  ["/connections/none/logs/download", 404],
])("a bad request is refused (%#)", async (address, status) => {
  expect((await call("GET", address)).status).toBe(status);
});
