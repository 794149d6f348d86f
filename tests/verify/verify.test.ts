import { expect, test } from "vitest";
import { APPEND, numbers, sorted } from "../pipeline.ts";
import { EQUAL, expectEqual, listed, synced } from "./setting.ts";

const TABLE = `CREATE TABLE t (id int PRIMARY KEY, v varchar(20), price decimal(10,2));
  INSERT INTO t SELECT n, concat('v', n), n / 4.0 FROM ${numbers(50)}`;

test.each(["postgres", "duckdb"])("verify lists the damage in %s, and repair rewrites just those rows", async (to) => {
  const { db, place, connection } = await synced("postgres", to, TABLE);
  await place.query(`DELETE FROM t WHERE id = 3; UPDATE t SET v = NULL, price = 0 WHERE id = 7;
    INSERT INTO t (id, v) VALUES (-2147483648, 'stray')`);
  await db.query("UPDATE t SET v = 'not synced yet' WHERE id = 9");

  const found = await connection.verify();
  expect(found).toMatchObject({
    missing: 1,
    extra: 1,
    different: 1,
    streams: [{ status: "differs", comparedRows: 50 }],
  });
  expect(listed(found)).toEqual(["different 7 v price", "extra -2147483648", "missing 3"]);

  const [{ _ab_cdc_cursor: before }] = (await place.rows("t")).slice(-1);
  const mended = await connection.repair();
  expect(mended).toEqual({ ...found, streams: [{ ...found.streams[0], status: "repaired" }] });
  const rows = await place.rows("t");
  expect(sorted(rows, "id", "v")).toEqual(sorted(await db.query("SELECT * FROM t"), "id", "v"));
  expect(
    sorted(
      rows.filter((row) => row._ab_cdc_cursor > before),
      "id",
    ),
  ).toEqual([[3], [7]]);
  await expectEqual(connection);
});

test("a stream that cannot be verified says so by name, and is not counted as equal", async () => {
  const others = ["appended", "refreshed", "dropped", "narrowed", "gone"];
  const tables = others.map((name) => `CREATE TABLE ${name} (id int PRIMARY KEY, v text)`).join(";");
  const modes = { appended: APPEND, refreshed: "full_refresh_overwrite" };
  const streams = [...others, "t"].map((name) => ({ name, syncMode: modes[name] }));
  const { db, place, connection } = await synced("postgres", "postgres", `${TABLE}; ${tables}`, { streams });
  await place.query("DROP TABLE dropped; ALTER TABLE narrowed DROP v");
  await db.query("DROP TABLE gone");

  const unverified = (name) => ({ name, status: "unverified", reason: expect.stringContaining(`public.${name}`) });
  expect(await connection.verify()).toMatchObject({
    ...EQUAL,
    unverified: 3,
    streams: [...others.map(unverified), { name: "t", status: "equal" }],
  });
  expect(await place.names()).not.toContain("dropped");
  const only = [{ namespace: "public", name: "appended" }];
  await expect(connection.verify({ only })).rejects.toMatchObject({ code: "VERIFY_NOT_POSSIBLE" });
});

test("all rows of a mirror that was cleared are missing, until a sync copies it", async () => {
  const { place, connection } = await synced("postgres", "postgres", `${TABLE}; CREATE TABLE u (id int PRIMARY KEY)`);
  await connection.sync({ type: "clear", only: [{ namespace: "public", name: "t" }] });
  for (const time of ["first", "second"]) expect(await connection.verify(), time).toMatchObject({ missing: 50 });
  expect(await place.rows("t")).toEqual([]);
  await connection.sync();
  await expectEqual(connection);
});
