import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, sorted } from "../pipeline.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
  await postgres.query("CREATE ROLE reader REPLICATION LOGIN PASSWORD 'secret'");
});
afterAll(() => postgres.stop());

const NAMES = ["first", "faulty", "last"];
const inEach = (sql) => NAMES.map((name) => sql.replaceAll("%", name)).join("; ");

async function setUp(type, streams = []) {
  const db = await postgres.createDatabase();
  await db.query(`${inEach("CREATE TABLE % (id int PRIMARY KEY, v int); INSERT INTO % VALUES (1, 1)")};
    GRANT SELECT ON ${NAMES} TO reader; CREATE PUBLICATION mine FOR TABLE ${NAMES}`);
  const place = await newDestination(type, postgres);
  const user = { username: "reader", password: "secret", replication_method: { publication: "mine" } };
  const connection = await connect(createSource("postgres", { ...db.configuration, ...user }), place, streams);
  await connection.sync();
  const counts = async () => {
    const counts = [];
    for (const name of NAMES) counts.push((await place.rows(name)).length);
    return counts;
  };
  return { db, place, connection, counts };
}

test.each([
  [
    "a constraint",
    "postgres",
    "place",
    "ALTER TABLE faulty ADD CONSTRAINT small CHECK (id < 2)",
    "ALTER TABLE faulty DROP CONSTRAINT small",
    "PG_CONSTRAINT_VIOLATED",
  ],
  ["a unique index", "duckdb", "place", "CREATE UNIQUE INDEX once ON faulty (v)", "DROP INDEX once", "DUCKDB_ERROR"],
  [
    "a lost grant",
    "postgres",
    "db",
    "REVOKE SELECT ON faulty FROM reader",
    "GRANT SELECT ON faulty TO reader",
    "PG_NO_SELECT",
  ],
])(
  "%s parks one mirror in %s while the others go on, until it is refreshed",
  async (_, type, side, harm, mend, code) => {
    const context = await setUp(type);
    const { db, place, connection, counts } = context;
    await context[side].query(harm);
    await db.query(inEach("INSERT INTO % VALUES (2, 1)"));
    await expect(connection.sync()).rejects.toMatchObject({
      code,
      message: expect.stringContaining("public.faulty is parked"),
    });
    expect(await counts()).toEqual([2, 1, 2]);
    expect(connection.progress.get("public.faulty")).toMatchObject({
      state: "parked",
      error: { code },
      committedRows: 0,
    });
    expect(connection.progress.get("public.last")).toMatchObject({ state: "done", rows: 1, committedRows: 1 });

    await db.query(inEach("INSERT INTO % VALUES (3, 1)"));
    await expect(connection.sync({ resumesParked: true })).rejects.toMatchObject({ code });
    await context[side].query(mend);
    await db.query(inEach("DELETE FROM % WHERE id = 1"));
    await expect(connection.sync()).rejects.toMatchObject({ code });
    expect(await counts()).toEqual([2, 1, 2]);

    const behind = () => place.query("SELECT table_name FROM _rowtide_tables WHERE behind");
    expect(await behind()).toEqual([{ table_name: "faulty" }]);
    expect(await connection.sync({ type: "refresh", only: [{ namespace: "public", name: "faulty" }] })).toBe(2);
    expect(sorted(await place.rows("faulty"), "id")).toEqual([[2], [3]]);
    expect(await behind()).toEqual([]);
    expect(await place.names()).toEqual([...NAMES].sort());
  },
);

test("a view that blocks a change of type is named, and stays", async () => {
  const { db, place, connection } = await setUp("postgres");
  await place.query("CREATE VIEW report AS SELECT v FROM faulty");
  await db.query("ALTER TABLE faulty ALTER v TYPE text");
  await expect(connection.sync()).rejects.toMatchObject({
    code: "PG_BLOCKED_BY_OBJECT",
    message: expect.stringContaining("view report"),
  });
  await place.query("DROP VIEW report");
  expect(await connection.sync({ resumesParked: true })).toBe(1);
});

test("an append stream is never parked, since it would lose changes", async () => {
  const { db, place, connection, counts } = await setUp(
    "postgres",
    NAMES.map((name) => ({ name, syncMode: APPEND })),
  );
  await place.query("ALTER TABLE faulty ADD CONSTRAINT small CHECK (id < 2)");
  await db.query(inEach("INSERT INTO % VALUES (2, 1)"));
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_CONSTRAINT_VIOLATED" });
  await place.query("ALTER TABLE faulty DROP CONSTRAINT small");
  expect(await connection.sync()).toBe(3);
  expect(await counts()).toEqual([2, 2, 2]);
});

test("a fault that all streams share parks none, so mending it costs no copy", async () => {
  const { db, connection } = await setUp("postgres");
  await db.query(`REVOKE SELECT ON ${NAMES} FROM reader; ${inEach("INSERT INTO % VALUES (2, 1)")}`);
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_NO_SELECT" });
  await db.query(`GRANT SELECT ON ${NAMES} TO reader`);
  expect(await connection.sync()).toBe(3);
});

test("a refresh gets a lone stream past a change that its destination refuses", async () => {
  const { db, place, connection } = await setUp("postgres", [{ name: "faulty", syncMode: APPEND }]);
  await place.query("ALTER TABLE faulty ADD CONSTRAINT small CHECK (v < 2)");
  await db.query("UPDATE faulty SET v = 2; UPDATE faulty SET v = 0");
  await expect(connection.sync()).rejects.toMatchObject({ code: "PG_CONSTRAINT_VIOLATED" });
  expect(await connection.sync({ type: "refresh" })).toBe(1);
  expect(connection.logs.join()).toContain("are skipped");
});
