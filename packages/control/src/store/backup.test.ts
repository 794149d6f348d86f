import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ensurePostgres } from "@rowtide/programs";
import { eventually, startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { schemaDrift } from "../../scripts/schema-drift.js";
import { openTestPlatform } from "../../test/platform.ts";
import { MIGRATIONS } from "../generated/migrations.ts";
import { backUpStore, migrate, openPlatform, restoreStore } from "../index.ts";
import { WORKER_SESSION } from "./session.ts";

const ODD_TEXT = 'it\'s "odd", (\\n)\r\n-- end of step\n\\q :name \u2028 😀';
const postgres = await startPostgres({ settings: { datestyle: "SQL, DMY", extra_float_digits: -3 } });
afterAll(() => postgres.stop());

async function filledStore() {
  const { platform, store, config, addCars, request, ok } = await openTestPlatform(postgres);
  const { connectionId } = await addCars({ name: ODD_TEXT, tags: [{ name: ODD_TEXT }] });
  const { jobId } = await request(connectionId);
  const { clientId, clientSecret } = await ok("POST", "/applications", { name: "Airflow" });
  await ok("POST", "/applications/token", { client_id: clientId, client_secret: clientSecret });
  await platform.close();
  await store.query(`UPDATE job SET error = 'null', rows = 9007199254740993;
    INSERT INTO sample VALUES ('${connectionId}', 1, '2027-02-01 03:04:05.678', 0.1::float8 + 0.2, 0, NULL, NULL, true);
    INSERT INTO log_line ("connectionId", "jobId", time, level, message)
      SELECT '${connectionId}', ${jobId}, now(), 'info', n FROM generate_series(1, 450) n`);
  return { store, config };
}

async function contentOf({ query }) {
  await query("SET extra_float_digits = 3");
  const content = { counters: await query("SELECT * FROM pg_sequences WHERE schemaname = 'public' ORDER BY 2") };
  for (const { name } of await query("SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'")) {
    content[name] = await query(`SELECT whole::text FROM "${name}" whole ORDER BY 1`);
  }
  return content;
}

/** Plays a later release until the test ends, or until the function that it gives is called. */
function laterRelease(sql = "DROP TABLE sample; DELETE FROM log_line") {
  const { length } = MIGRATIONS;
  const goBack = () => void MIGRATIONS.splice(length);
  onTestFinished(goBack);
  MIGRATIONS.push({ name: "29990101000000_later", sql });
  return goBack;
}

test("the store is backed up before a migration, and the earlier release goes on from that back-up", async () => {
  const { store, config } = await filledStore();
  const before = await contentOf(store);
  await store.query("CREATE TABLE tags AS SELECT 'of another program' AS name");
  const folder = join(temporaryFolder(), "backups");
  await migrate(store.url, folder);
  expect(existsSync(folder)).toBe(false);

  const goBack = laterRelease();
  await Promise.all([migrate(store.url, folder), migrate(store.url, folder)]);
  expect(await store.query("SELECT FROM log_line")).toEqual([]);
  expect(readdirSync(folder)).toEqual(["store-before-29990101000000_later.sql"]);
  const file = join(folder, readdirSync(folder)[0]);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  for (const absent of [postgres.password, "of another program"])
    expect(readFileSync(file, "utf8")).not.toContain(absent);

  goBack();
  await expect(openPlatform(config)).rejects.toMatchObject({ code: "STORE_TOO_NEW" });
  await expect(restoreStore(store.url, file)).rejects.toMatchObject({ code: "STORE_EXISTS" });
  const [restored, loaded] = [await postgres.createDatabase(), await postgres.createDatabase()];
  await restoreStore(restored.url, file);
  execFileSync(join((await ensurePostgres()).bin, "psql"), ["-X", "-v", "ON_ERROR_STOP=1", "-f", file, loaded.url], {
    stdio: "pipe",
  });
  for (const database of [restored, loaded]) expect(await contentOf(database)).toEqual(before);
  expect(await schemaDrift(restored.url)).toBeNull();
  await (await openPlatform({ ...config, databaseUrl: restored.url })).close();
});

test("no migration runs without its back-up, or under a worker of the earlier release", async () => {
  const store = await postgres.createDatabase();
  const folder = temporaryFolder();
  await migrate(store.url, folder);
  laterRelease();
  writeFileSync(join(folder, "file"), "");
  await expect(migrate(store.url, join(folder, "file/backups"))).rejects.toMatchObject({ code: "BACKUP_FAILED" });

  const worker = await store.connect();
  await worker.query(`SET application_name = '${WORKER_SESSION}'`);
  let now = Date.now();
  const clock = vi.spyOn(Date, "now").mockImplementation(() => (now += 10_000));
  await expect(migrate(store.url, folder).finally(() => clock.mockRestore())).rejects.toMatchObject({
    code: "STORE_IN_USE",
  });
  const waiting = migrate(store.url, folder);
  await eventually(async () => (await store.query("SELECT FROM pg_locks WHERE locktype = 'advisory'")).length > 0);
  expect(await store.query("SELECT FROM sample")).toEqual([]);
  await worker.close();
  await waiting;
  await expect(store.query("SELECT FROM sample")).rejects.toThrow("does not exist");
});

test("a file that is cut short, missing or no back-up restores nothing", async () => {
  const [store, empty] = [await postgres.createDatabase(), await postgres.createDatabase()];
  const file = (name) => join(folder, name);
  const folder = temporaryFolder();
  await expect(backUpStore(store.url, file("whole"))).rejects.toMatchObject({ code: "NO_STORE" });
  await migrate(store.url, folder);
  await backUpStore(store.url, file("whole"));
  const text = readFileSync(file("whole"), "utf8");
  writeFileSync(file("cut"), text.slice(0, -100));
  writeFileSync(file("other"), "CREATE TABLE t ();\n");
  for (const name of ["cut", "other", "missing", ""]) {
    await expect(restoreStore(empty.url, file(name))).rejects.toMatchObject({ code: "BACKUP_INVALID" });
  }
  expect(await contentOf(empty)).toEqual({ counters: [] });
  writeFileSync(file("windows"), text.replaceAll("\n", "\r\n"));
  await restoreStore(empty.url, file("windows"));
  expect(await contentOf(empty)).toEqual(await contentOf(store));
});
