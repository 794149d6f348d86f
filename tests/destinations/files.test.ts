import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readFileSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { type DatabaseServer, eventually, queryDuckdb, startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createDestination, createSource, intercepted, pick } from "../pipeline.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

async function setUp(type, localRoot = temporaryFolder(), settings = {}) {
  const db = await postgres.createDatabase();
  await db.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  const place = await newDestination(type, postgres, {}, localRoot);
  const connection = await connect(createSource("postgres", db.configuration), place, [], settings);
  return { db, place, connection };
}

const check = (type, localRoot, destination_path) =>
  createDestination({ type, localRoot, configuration: { destination_path } }).check();

describe.each(["local-json", "duckdb"])("the path of %s", (type) => {
  test("means the same place however it is typed", async () => {
    const root = temporaryFolder();
    for (const path of ["/local/a/b", "/a/b", "a/b", " ./a//b ", "a\\b"]) {
      expect(await check(type, root, path)).toMatchObject([{ message: expect.stringContaining(`${root}/a/b.`) }]);
    }
  });

  test("cannot leave the local root, or pass through a file", async () => {
    const root = temporaryFolder();
    symlinkSync(temporaryFolder(), join(root, "link"));
    symlinkSync(join(temporaryFolder(), "not-yet"), join(root, "dangling"));
    writeFileSync(join(root, "file"), "");
    expect(() => check(type, root, "/a/../../b")).toThrow(/cannot leave/);
    expect(await check(type, root, "/link/x")).toMatchObject([{ code: "PATH_OUTSIDE_ROOT" }]);
    expect(await check(type, root, "/dangling")).toMatchObject([{ code: "PATH_OUTSIDE_ROOT" }]);
    expect(await check(type, root, "/file/x")).toMatchObject([{ code: "PATH_NOT_WRITABLE" }]);
  });
});

describe("JSONL", () => {
  test("each line has its own id, the time, and the row", async () => {
    const { db, place, connection } = await setUp("local-json");
    await db.query("INSERT INTO t SELECT generate_series(2, 300)");
    await connection.sync();
    const lines = place.lines("t").map((line) => JSON.parse(line));
    expect(new Set(lines.map((line) => line._airbyte_ab_id)).size).toBe(300);
    expect(lines[0]).toEqual({
      _airbyte_ab_id: expect.stringMatching(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/),
      _airbyte_emitted_at: expect.any(Number),
      _airbyte_data: {
        id: 1,
        _ab_cdc_updated_at: expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/),
        _ab_cdc_deleted_at: null,
        _ab_cdc_cursor: 1,
        _ab_cdc_lsn: expect.any(Number),
      },
    });
  });

  test("half a line from a crash is cut off, and a shortened file is refused", async () => {
    const { db, place, connection } = await setUp("local-json");
    await connection.sync();
    appendFileSync(place.file("t"), '{"_airbyte_ab_id":"');
    await db.query("INSERT INTO t VALUES (2)");
    await connection.sync();
    expect(pick(await place.rows("t"), "id")).toEqual([[1], [2]]);
    truncateSync(place.file("t"), 10);
    await expect(connection.sync()).rejects.toMatchObject({ code: "FILE_EDITED" });
  });

  test("a user's file of the same name is left alone", async () => {
    const { place, connection } = await setUp("local-json");
    mkdirSync(place.folder);
    writeFileSync(place.file("t"), "mine");
    await expect(connection.sync()).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
    expect(readFileSync(place.file("t"), "utf8")).toBe("mine");
  });

  test("a second attempt waits for the first and says so", async () => {
    const { place, connection } = await setUp("local-json");
    const { destination } = connection;
    let second: Promise<number> | undefined;
    connection.destination = intercepted(destination, (name, call) => {
      if (name !== "stage") return call();
      connection.destination = destination;
      second = connection.sync();
      return eventually(() => connection.logs.join().includes("Waiting for an earlier attempt")).then(call);
    });
    expect([await connection.sync(), await second]).toEqual([1, 0]);
    expect(place.lines("t")).toHaveLength(1);
  });
});

describe("DuckDB", () => {
  test("a sync waits while another program has the file, and says why", async () => {
    const { db, place, connection } = await setUp("duckdb");
    await connection.sync();
    const hold = `const file = await (await import("@duckdb/node-api")).DuckDBInstance.create(process.argv[1]);
      console.log("open"); process.stdin.resume().on("end", () => file.closeSync());`;
    const holder = spawn(process.execPath, ["--input-type=module", "-e", hold, place.path]);
    try {
      await once(holder.stdout, "data");
      await db.query("INSERT INTO t VALUES (2)");
      const syncing = connection.sync();
      await eventually(() => connection.logs.join().includes(`PID ${holder.pid}`));
      expect(connection.logs.at(-1)).toMatch(/\(PID \d+\)\. DuckDB lets no one write a file that is open\.$/);
      expect((await connection.destination.check()).at(-1)).toMatchObject({ code: "DUCKDB_IN_USE" });
      holder.stdin.end();
      expect(await syncing).toBe(1);
    } finally {
      holder.kill();
    }
  });

  test("the file alone holds all rows, in a format that DuckDB 1.0 reads, wherever it lies", async () => {
    const root = join(temporaryFolder(), "it's [odd]*", "c0=1");
    const { place, connection } = await setUp("duckdb", root);
    await connection.sync();
    const copy = join(temporaryFolder(), "copy.duckdb");
    copyFileSync(place.path, copy);
    const version = "(SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = 'copy')";
    expect(await queryDuckdb(copy, `SELECT id, ${version} AS version FROM t`)).toEqual([{ id: 1, version: "v1.0.0+" }]);
  });

  test("connections that share a file take turns", async () => {
    const root = temporaryFolder();
    const routes = [];
    for (const prefix of ["a_", "b_", "c_"]) routes.push(await setUp("duckdb", root, { prefix }));
    await Promise.all(routes.map(({ connection }) => connection.sync()));
    const all = "SELECT id FROM a_t UNION ALL FROM (SELECT id FROM b_t) UNION ALL SELECT id FROM c_t";
    expect(await routes[0].place.query(all)).toHaveLength(3);
  });

  test("a file of another kind is refused and unharmed", async () => {
    const { place, connection } = await setUp("duckdb");
    writeFileSync(place.path, "not a database");
    expect(await connection.destination.check()).toMatchObject([{ code: "DUCKDB_CANNOT_OPEN" }]);
    await expect(connection.sync()).rejects.toMatchObject({ code: "DUCKDB_CANNOT_OPEN", retryable: false });
    expect(readFileSync(place.path, "utf8")).toBe("not a database");
  });
});

test("the PostgreSQL destination's check gives the grants that a sync needs", async () => {
  const { place, connection } = await setUp("postgres");
  await place.query(
    `CREATE ROLE loader LOGIN PASSWORD 'secret'; REVOKE TEMPORARY ON DATABASE ${place.database.name} FROM PUBLIC`,
  );
  const configuration = { ...place.configuration, username: "loader", password: "secret", schema: "Raw data" };
  connection.destination = createDestination({ ...place, configuration });
  const unmet = (await connection.destination.check()).filter((finding) => finding.status === "failed");
  expect(unmet).toHaveLength(2);
  await expect(connection.sync()).rejects.toMatchObject({ hint: expect.stringContaining(unmet[0].sql) });
  for (const { sql } of unmet) await place.query(sql);
  await connection.sync();
  expect(await place.query('SELECT id FROM "Raw data".t')).toEqual([{ id: 1 }]);
});
