import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, MIRROR, replay, sorted, TOASTED } from "../pipeline.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const ROUTES = [
  ["postgres", MIRROR, {}],
  ["postgres", MIRROR, { cdc_deletion_mode: "Soft delete" }],
  ["duckdb", MIRROR, {}],
  ["duckdb", MIRROR, { cdc_deletion_mode: "Soft delete" }],
  ["local-json", APPEND, {}],
];
const COLUMNS = "CREATE TABLE t (a text NOT NULL, b numeric(3,1) NOT NULL, n int, body text";
const IDENTITIES = {
  "a composite key": `${COLUMNS}, PRIMARY KEY (a, b))`,
  "an identity index": `${COLUMNS}); CREATE UNIQUE INDEX i ON t (b, a); ALTER TABLE t REPLICA IDENTITY USING INDEX i`,
  "a key and whole old rows": `${COLUMNS}, PRIMARY KEY (a, b)); ALTER TABLE t REPLICA IDENTITY FULL`,
  "no key": `${COLUMNS}); ALTER TABLE t REPLICA IDENTITY FULL`,
};

const a = fc.constantFrom("''", "'a'", "'A'", "'a '");
const b = fc.constantFrom(1, 1.5);
const change = fc.oneof(
  {
    weight: 2,
    arbitrary: fc
      .tuple(a, b, fc.boolean())
      .map(([a, b, large]) => `INSERT INTO t VALUES (${a}, ${b}, 0, ${large ? `${a} || ${TOASTED}` : "NULL"})`),
  },
  a.map((a) => `UPDATE t SET n = n + 1 WHERE a = ${a}`),
  fc.tuple(a, a).map(([from, to]) => `UPDATE t SET a = ${to} WHERE ctid = (SELECT min(ctid) FROM t WHERE a = ${from})`),
  fc.constant("UPDATE t SET b = b + 10; UPDATE t SET b = 12.5 - b"),
  a.map((a) => `DELETE FROM t WHERE ctid = (SELECT max(ctid) FROM t WHERE a = ${a})`),
);

test.each(Object.entries(IDENTITIES))(
  "rows with %s keep their identity and large values through random changes",
  async (identity, sql) => {
    const db = await postgres.createDatabase();
    await db.query(sql);
    const routes = [];
    // Without a key, an appended update does not say which row it replaces.
    for (const [type, syncMode, settings] of ROUTES.filter(([, mode]) => mode === MIRROR || identity !== "no key")) {
      const place = await newDestination(type, postgres, settings);
      const connection = await connect(createSource("postgres", db.configuration), place, [{ name: "t", syncMode }]);
      await connection.sync();
      routes.push({ place, connection, syncMode });
    }
    for (const changes of fc.sample(fc.array(change, { minLength: 25, maxLength: 30 }), { seed: 7, numRuns: 3 })) {
      for (const sql of changes) await db.query(sql).catch((error) => expect(error.code).toBe("23505"));
      const expected = sorted(await db.query("SELECT a, b::float8, n, body FROM t"), "a", "b", "n", "body");
      expect(expected.length).toBeGreaterThan(0);
      for (const { place, connection, syncMode } of routes) {
        await connection.sync();
        const rows = await place.rows("t");
        const live = syncMode === APPEND ? replay(rows, "a", "b") : rows.filter((row) => !row._ab_cdc_deleted_at);
        expect(sorted(live, "a", "b", "n", "body")).toEqual(expected);
      }
    }
    expect(routes.flatMap(({ connection }) => connection.logs).join()).not.toContain("copied again");
  },
);

test("a key that was missing for a while, with equal rows meanwhile, leaves the mirror right", async () => {
  const db = await postgres.createDatabase();
  await db.query(
    "CREATE TABLE t (id int PRIMARY KEY, v int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1)",
  );
  const place = await newDestination("duckdb", postgres);
  const connection = await connect(createSource("postgres", db.configuration), place);
  await connection.sync();
  await db.query("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 2); DELETE FROM t WHERE v = 1");
  await db.query("ALTER TABLE t ADD PRIMARY KEY (id)");
  await connection.sync();
  expect(sorted(await place.rows("t"), "id", "v")).toEqual([[1, 2]]);
});

test("row-level security stops a full refresh too, with the SQL to mend it", async () => {
  const db = await postgres.createDatabase();
  await db.query(`CREATE ROLE limited LOGIN PASSWORD 'secret'; CREATE TABLE t AS SELECT 1 AS id;
    GRANT SELECT ON t TO limited; ALTER TABLE t ENABLE ROW LEVEL SECURITY`);
  const source = createSource("postgres", { ...db.configuration, username: "limited", password: "secret" });
  const connection = await connect(source, await newDestination("local-json", postgres));
  const error = await connection.sync().catch((error) => error);
  expect(error.code).toBe("PG_ROW_SECURITY");
  await db.query(/ALTER ROLE.*/.exec(error.hint)[0]);
  expect(await connection.sync()).toBe(1);
});
