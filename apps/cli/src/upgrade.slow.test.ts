import { cpSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ensurePostgres } from "@rowtide/programs";
import {
  createConnection,
  queryDuckdb,
  readJsonl,
  startKafkaMock,
  startMariadb,
  startPostgres,
  startWebhookReceiver,
  temporaryFolder,
} from "@rowtide/testkit";
import { afterAll, describe, expect, test } from "vitest";
import { finished, started } from "../test/processes.ts";
import { user } from "../test/user.ts";

const servers = await Promise.all([startPostgres(), startMariadb(), startKafkaMock(1), startWebhookReceiver()]);
const [postgres, mariadb, kafka, receiver] = servers;
afterAll(() => Promise.all(servers.map((server) => server.stop())));

const home = join(temporaryFolder(), "home");
const command = (args, env = {}) => finished({ home, args, env });

/** The table that a reader gets who keeps, for each key, the change with the highest cursor. */
function folded(changes) {
  const latest = new Map(changes.toSorted((a, b) => a.cursor - b.cursor).map((change) => [change.id, change]));
  return [...latest.values()].filter(({ isDelete }) => !isDelete).map(({ id, v }) => ({ id, v }));
}

const ofEvents = (events) =>
  folded(events.map(({ cursor, value }) => ({ ...(value.after ?? value.before), cursor, isDelete: value.op === "d" })));

/** Each kind of destination, with what its reader finds. `name` keeps the two sources apart. */
async function placesFor(name, namespace) {
  const select = "SELECT id, v FROM t";
  const inDatabase = async (destinationType, server) => {
    const { configuration, query } = await server.createDatabase();
    return { configuration: { destinationType, ...configuration }, read: () => query(select) };
  };
  const lines = () => readJsonl(join(home, "local", name, "_airbyte_raw_t.jsonl"));
  const records = async () => (await kafka.read(`${name}.${namespace}.t`)).filter(({ value }) => value);
  return [
    await inDatabase("postgres", postgres),
    await inDatabase("mysql", mariadb),
    {
      configuration: { destinationType: "duckdb", destination_path: `${name}.duckdb` },
      read: () => queryDuckdb(join(home, "local", `${name}.duckdb`), select),
    },
    ...Object.entries({
      incremental_append: `SELECT id, v FROM (SELECT * FROM t
        QUALIFY row_number() OVER (PARTITION BY id ORDER BY _ab_cdc_cursor DESC) = 1) WHERE _ab_cdc_deleted_at IS NULL`,
      incremental_history: `${select} WHERE _ab_valid_to IS NULL`,
    }).map(([syncMode, current]) => ({
      syncMode,
      configuration: { destinationType: "duckdb", destination_path: `${name}-${syncMode}.duckdb` },
      read: () => queryDuckdb(join(home, "local", `${name}-${syncMode}.duckdb`), current),
    })),
    {
      configuration: { destinationType: "local-json", destination_path: name },
      read: () =>
        folded(lines().map((row) => ({ ...row, cursor: row._ab_cdc_cursor, isDelete: row._ab_cdc_deleted_at }))),
    },
    {
      configuration: { destinationType: "kafka", bootstrap_servers: kafka.servers, topic_prefix: name },
      read: async () =>
        ofEvents(
          (await records()).map(({ value, headers }) => ({
            cursor: Number(headers["rowtide.cursor"]),
            value: JSON.parse(value),
          })),
        ),
    },
    {
      configuration: { destinationType: "webhook", ...receiver.configuration },
      read: () => ofEvents(receiver.events.filter(({ topic }) => topic === `${namespace}.t`)),
    },
  ];
}

test("restoring an older home loses no row in any kind of destination", { timeout: 600_000 }, async () => {
  let rowtide = await started({ home });
  const sources = { postgres: await postgres.createDatabase(), mysql: await mariadb.createDatabase() };
  const change = (sql) => Promise.all(Object.values(sources).map(({ query }) => query(sql)));
  await change("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)");
  const lanes = [];
  for (const [sourceType, source] of Object.entries(sources)) {
    for (const place of await placesFor(sourceType, sourceType === "mysql" ? source.name : "public")) {
      const { configuration, syncMode } = place;
      const streams = { configurations: { streams: [{ name: "t", syncMode }] } };
      const id = await createConnection(rowtide, { sourceType, ...source.configuration }, configuration, streams);
      lanes.push({ ...place, source, id, name: `${sourceType} to ${syncMode ?? configuration.destinationType}` });
    }
  }
  const syncAll = async () => {
    const jobs = await Promise.all(lanes.map(({ id }) => rowtide.sync(id)));
    return lanes.flatMap((lane, at) => (jobs[at].status === "succeeded" ? [] : { ...lane, code: jobs[at].error.code }));
  };
  expect(await syncAll()).toEqual([]);
  await rowtide.stop();
  // A plain copy, which under root does not keep the cluster's owner.
  cpSync(home, `${home}.older`, { recursive: true });

  rowtide = await started({ home });
  await change(`INSERT INTO t VALUES (4, 0), (5, 0); ${[1, 2, 3, 4, 5].map((v) => `UPDATE t SET v = ${v}`).join(";")}`);
  expect(await syncAll()).toEqual([]);
  await rowtide.stop();
  await change("DELETE FROM t WHERE id = 2; UPDATE t SET v = 6 WHERE id = 3; INSERT INTO t VALUES (6, 0)");

  renameSync(home, `${home}.newer`);
  renameSync(`${home}.older`, home);
  rowtide = await started({ home });
  const stopped = await syncAll();
  expect(stopped.map(({ name, code }) => [name, code])).toEqual(
    ["incremental_append", "incremental_history", "local-json", "kafka", "webhook"].map((type) => [
      `postgres to ${type}`,
      "LOG_LOST",
    ]),
  );
  const me = user({ ROWTIDE_URL: rowtide.url, ROWTIDE_API_TOKEN: rowtide.apiToken });
  const sync = ["sync", "--wait", ...stopped.map(({ id }) => id)];
  expect((await me.json(1, ...sync)).error.hint).toContain("add --refresh");
  await me.json(0, ...sync, "--refresh");
  await change("UPDATE t SET v = 7 WHERE id = 4");
  expect(await syncAll()).toEqual([]);
  for (const { name, source, read } of lanes) {
    const landed = (await read()).toSorted((a, b) => a.id - b.id);
    expect(landed, name).toEqual(await source.query("SELECT id, v FROM t ORDER BY id"));
  }
});

describe("that home", () => {
  test("is refused with another key, and with the steps", async () => {
    const { code, output } = await command(["start"], { ROWTIDE_SECRET_KEY: "another key" });
    expect([code, output]).toEqual([1, expect.stringMatching(/WRONG_SECRET_KEY.*1\. .*secret\.key.*2\. .*3\. /s)]);
    expect(output).not.toContain("another key");
  });

  test("is refused by another major version of PostgreSQL, with steps that move it", async () => {
    // Only the version that the cluster claims is another: a machine seldom has two installed.
    const versionFile = join(home, "postgres/data/PG_VERSION");
    const version = readFileSync(versionFile, "utf8");
    writeFileSync(versionFile, "12\n");
    const { bin, major } = await ensurePostgres();
    const { code, output } = await command(["start"], { ROWTIDE_POSTGRES_BIN: bin });
    expect(code).toBe(1);
    expect(output).toMatch(new RegExp(`POSTGRES_VERSION_MISMATCH.*PostgreSQL 12.*PostgreSQL ${major}.*restore`, "s"));

    writeFileSync(versionFile, version);
    const file = join(temporaryFolder(), "store.sql");
    expect(await command(["backup", file])).toMatchObject({ code: 0 });
    expect(await command(["restore", file])).toEqual({ code: 1, output: expect.stringContaining("STORE_EXISTS") });
    renameSync(join(home, "postgres"), `${home}.postgres`);
    expect(await command(["restore", `${file}x`])).toEqual({
      code: 1,
      output: expect.stringContaining("BACKUP_INVALID"),
    });
    expect(existsSync(join(home, "postgres"))).toBe(false);
    expect(await command(["restore", file])).toMatchObject({ code: 0 });

    const rowtide = await started({ home });
    const { data: connections } = await rowtide.api("GET", "/connections");
    expect(connections).toHaveLength(16);
    for (const job of await Promise.all(connections.map(({ connectionId }) => rowtide.sync(connectionId)))) {
      expect(job).toMatchObject({ status: "succeeded", rowsSynced: 0 });
    }
    const whileRunning = await command(["backup"]);
    expect(existsSync(/backed up to (.*)/.exec(whileRunning.output)[1])).toBe(true);
  });
});
