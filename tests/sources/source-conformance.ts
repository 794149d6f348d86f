import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { DESTINATION_TYPES, newDestination } from "../destinations.ts";
import { APPEND, connect, intercepted, numbers, pick, replay, sorted } from "../pipeline.ts";

const ACCOUNTS = "CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL, note text)";
/** Some sources know a table only by its rows. */
const FIRST_ROW = "INSERT INTO accounts VALUES (6, 0, 'first')";
const FIELDS = ["id", "balance", "note"];

/**
 * The cases that every source passes, as far as they apply. Call it within a `describe`.
 *
 * - `setUp(sql)` runs the SQL in a new database and gives `{ db, source }`, and `settle` if the source has the
 *   database's changes only once that has been awaited. `db` has `query(sql, values)` and `connect()`.
 * - `postgres()` gives the server for destinations, `dialect` is that of `db`, and `logColumns` are the source's.
 * - `lacks` names what the source has no notion of: `views` or `transactions`.
 */
export function testSource({ setUp, postgres, logColumns, dialect = "postgres", lacks = [] }) {
  const testWith = (feature, ...rest) => test.skipIf(lacks.includes(feature))(...rest);
  async function connectSettled({ source, settle }, ...rest) {
    await settle?.();
    const connection = await connect(source, ...rest);
    const { sync } = connection;
    connection.sync = async (job) => {
      await settle?.();
      return sync(job);
    };
    return connection;
  }

  test("discovers tables, views, columns and keys", async () => {
    const { source, settle } = await setUp(`${ACCOUNTS}; CREATE TABLE pairs (a int, b int, PRIMARY KEY (b, a));
      CREATE VIEW rich AS SELECT id FROM accounts; ${FIRST_ROW}; INSERT INTO pairs VALUES (1, 2)`);
    await settle?.();
    const tables = await source.discover();
    expect(tables.map((table) => [table.name, table.kind, table.key, pick(table.columns, "name").flat()])).toEqual([
      ["accounts", "table", ["id"], FIELDS],
      ["pairs", "table", ["b", "a"], ["a", "b"]],
      ...(lacks.includes("views") ? [] : [["rich", "view", [], ["id"]]]),
    ]);
    expect((await source.check()).filter((finding) => finding.status === "failed")).toEqual([]);
  });

  testWith("views", "refreshes a view beside a table that it follows in the log", async () => {
    const { db, ...origin } = await setUp(`${ACCOUNTS}; CREATE VIEW rich AS SELECT id FROM accounts WHERE balance > 5`);
    const place = await newDestination("local-json");
    const connection = await connectSettled(origin, place, [{ name: " Accounts" }, { name: "rich" }]);
    await connection.sync();
    await db.query("INSERT INTO accounts VALUES (1, 1, NULL), (2, 9, NULL)");
    await connection.sync();
    await connection.sync();
    expect([pick(await place.rows("accounts"), "id"), pick(await place.rows("rich"), "id")]).toEqual([
      [[1], [2]],
      [[2]],
    ]);
    const [row] = await place.rows("accounts");
    for (const column of logColumns) expect(row[column]).toBeTruthy();
    expect(Math.abs(Date.parse(row._ab_cdc_updated_at) - Date.now())).toBeLessThan(600_000);
  });

  test("hands the copy over to the log with no gap or overlap while transfers go on", async () => {
    const rows = Array.from({ length: 200 }, (_, id) => `(${id}, 100, '0')`);
    const { db, ...origin } = await setUp(`${ACCOUNTS}; INSERT INTO accounts VALUES ${rows};
      CREATE TABLE transfers (id int PRIMARY KEY)`);
    const teller = await db.connect();
    let transfers = 0;
    let open = true;
    const business = (async () => {
      for (; open; transfers++) {
        await teller.query(`BEGIN; UPDATE accounts SET balance = balance - 7 WHERE id = ${transfers % 200};
          UPDATE accounts SET balance = balance + 7 WHERE id = ${(transfers * 31 + 1) % 200};
          INSERT INTO transfers VALUES (${transfers}); COMMIT`);
        await sleep(1);
      }
    })();
    const place = await newDestination("postgres", postgres());
    const connection = await connectSettled(origin, place, [{ name: "accounts" }]);
    try {
      await connection.sync();
      await origin.settle?.();
      await connection.choose([{ name: "accounts" }, { name: "transfers", syncMode: APPEND }]);
      const totals = new Set();
      connection.destination = intercepted(connection.destination, (name, call) =>
        name === "commit"
          ? call().then(async () => totals.add((await place.query("SELECT sum(balance) FROM accounts"))[0].sum))
          : call(),
      );
      for (let sync = 0; sync < 3; sync++) await connection.sync();
      await connection.sync({ type: "refresh", only: [connection.settings.streams[0]] });
      if (!lacks.includes("transactions")) expect(totals).toEqual(new Set(["20000"]));
    } finally {
      open = false;
      await business;
      await teller.close();
    }
    await connection.sync();
    expect(sorted(await place.rows("transfers"), "id").flat()).toEqual(
      Array.from({ length: transfers }, (_, id) => id),
    );
    expect(sorted(await place.rows("accounts"), ...FIELDS)).toEqual(
      sorted(await db.query("SELECT * FROM accounts"), ...FIELDS),
    );
  });

  testWith("transactions", "sends a transaction of many batches whole", async () => {
    const { db, ...origin } = await setUp(ACCOUNTS);
    const place = await newDestination("postgres", postgres());
    const connection = await connectSettled(origin, place);
    await connection.sync();
    await db.query(`BEGIN; INSERT INTO accounts SELECT n, 1, repeat('x', 1500) FROM ${numbers(17_000)};
      UPDATE accounts SET balance = 2 WHERE id % 2 = 0; COMMIT`);
    const calls = [];
    connection.destination = intercepted(connection.destination, (name, call) => calls.push(name) && call());
    await connection.sync();
    expect(calls.filter((name) => name === "merge").length).toBeGreaterThan(2);
    expect(calls.slice(calls.indexOf("merge"), calls.lastIndexOf("merge"))).not.toContain("commit");
    const summary = "SELECT concat(count(*), ' ', sum(balance)) AS summary FROM accounts";
    expect(await place.query(summary)).toEqual(await db.query(summary));
  });

  test("leaves every destination equal to it after random changes", async () => {
    const { db, ...origin } = await setUp(`${ACCOUNTS}${dialect === "mysql" ? " CHARSET utf8mb4" : ""}; ${FIRST_ROW}`);
    const routes = [];
    for (const [index, destination] of DESTINATION_TYPES.entries()) {
      const place = await newDestination(destination, postgres());
      const connection = await connectSettled(origin, place);
      connection.reader.ordinal = index + 1;
      await connection.sync();
      routes.push({ place, connection });
    }
    const id = fc.integer({ min: 1, max: 6 });
    const note = fc.option(fc.string({ unit: fc.constantFrom(..."a\t\n\r\\\"', Né😀"), maxLength: 6 }));
    const mark = dialect === "postgres" ? "$1" : "?";
    const removals = [
      fc.tuple(id, id).map(([from, to]) => [`UPDATE accounts SET id = ${to} WHERE id = ${from}`]),
      id.map((id) => [`DELETE FROM accounts WHERE id = ${id}`]),
    ];
    const change = fc.oneof(
      fc.tuple(id, note).map(([id, note]) => [`INSERT INTO accounts VALUES (${id}, 0, ${mark})`, [note]]),
      fc.tuple(id, note).map(([id, note]) => [`UPDATE accounts SET note = ${mark} WHERE id = ${id}`, [note]]),
      ...removals,
      id.map((id) => [`UPDATE accounts SET balance = balance + 1 WHERE id >= ${id}`]),
    );
    const duplicateKey = (error) => expect(["23505", "ER_DUP_ENTRY"]).toContain(error.code);
    await fc.assert(
      fc.asyncProperty(fc.array(change, { minLength: 20, maxLength: 60 }), async (changes) => {
        for (const [sql, values] of changes) await db.query(sql, values).catch(duplicateKey);
        const expected = sorted(await db.query("SELECT * FROM accounts"), ...FIELDS);
        for (const { place, connection } of routes) {
          await connection.sync();
          expect(sorted(replay(await place.rows("accounts"), "id"), ...FIELDS)).toEqual(expected);
          if (place.query) expect(await place.rows("accounts")).toHaveLength(expected.length);
        }
      }),
      { seed: 7, numRuns: 6, endOnFailure: true },
    );
  });
}
