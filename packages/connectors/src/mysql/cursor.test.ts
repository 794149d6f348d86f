import type { RowRange } from "@rowtide/core";
import { type DatabaseServer, eventually, startMariadb } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { rowsOf, Trial } from "./trial.ts";

const STANDARD = { replication_method: { method: "STANDARD" } };
let server: DatabaseServer;

beforeAll(async () => {
  server = await startMariadb({ settings: { skip_log_bin: "", default_time_zone: "+05:30" } });
  await server.query(`CREATE USER reader IDENTIFIED BY 'secret'; GRANT SELECT ON *.* TO reader;
    CREATE USER watcher IDENTIFIED BY 'secret'; GRANT SELECT, PROCESS ON *.* TO watcher`);
});
afterAll(() => server.stop());

const WIDE = "1234567890123456789012345678901234.00000000000000000000000000000";

test.each([
  ["bigint unsigned", ["0", "9223372036854775808", "18446744073709551614", "18446744073709551615"]],
  ["bigint", ["-9223372036854775808", "-9223372036854775807", "9007199254740992", "9007199254740993"]],
  ["int(5) zerofill", ["0", "7", "10"]],
  ["year", ["0", "1901", "2000"]],
  ["decimal(65, 30)", [`-${WIDE}1`, `${WIDE}1`, `${WIDE}2`]],
  ["float", ["-1e-30", "0.1", "0.3", "1e30"]],
  ["double", ["0.1", "0.10000000000000002", "1e300"]],
  ["date", ["'0000-00-00'", "'2024-00-10'", "'2024-02-29'", "'2024-02-31'", "'2024-03-01'"]],
  ["datetime(6)", ["'0000-00-00'", "'2024-03-10 02:30:00'", "'2024-03-10 02:30:00.000001'"]],
  ["timestamp(6) NULL", ["'0000-00-00'", "'2024-03-10 02:30:00'", "'2024-03-10 02:30:00.000001'"]],
  ["time(2)", ["'-838:00:00'", "'-00:00:00.01'", "'9:00:00'", "'100:00:00'"]],
  ["varchar(9) CHARSET latin1", ["''", "'10'", "'9'", "'a'' OR 1'", "'a\\\\'", "'B'", "'é'"]],
  ["varchar(9) COLLATE utf8mb4_bin", ["'B'", "'a'", "'😀'"]],
  ["enum('z', 'a', 'm')", ["'a'", "'m'", "'z'"]],
  ["varbinary(4)", ["''", "0x00", "0xff"]],
  ["bit(9)", ["0", "2", "256"]],
])("ranges of a %s part its values exactly, with an index and without", async (type, values) => {
  const database = await server.createDatabase();
  const rows = [...values.map((value, id) => `(${id}, ${value})`), "(-1, NULL)"].reverse();
  await database.query(`SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id int, v ${type});
    INSERT INTO t VALUES ${rows}; CREATE TABLE u (id int, v ${type}, KEY (v)); INSERT INTO u SELECT * FROM t`);
  const trial = new Trial(database, STANDARD);
  const names = await trial.source.listTables();
  expect(names.map(({ name }) => name)).toEqual(["t", "u"]);
  await trial.withSession(async (session) => {
    const snapshot = await session.snapshot(names, { positioned: false });
    const all = values.map((_, id) => id);
    for (const table of snapshot.tables) {
      const ids = async (bounds: Partial<RowRange>) => {
        const batches = [];
        for await (const batch of snapshot.read(table, table.columns, { column: "v", ordered: true, ...bounds })) {
          batches.push(batch);
        }
        return rowsOf(batches).map(([id]) => Number(id));
      };
      for (const id of all) {
        const value = (await snapshot.valueAt!(table, { column: "v" }, id, "lowest"))!;
        expect(await snapshot.valueAt!(table, { column: "v" }, all.length - 1 - id, "highest")).toBe(value);
        if (/int|year/.test(type)) expect(value).toBe(values[id]);
        expect(await ids({ above: value })).toEqual(all.slice(id + 1));
        expect(await ids({ atMost: value })).toEqual(all.slice(0, id + 1));
        expect(await ids({ atLeast: value })).toEqual([-1, ...all.slice(id)]);
        expect(await snapshot.valueAt!(table, { column: "v", above: value }, all.length - 1 - id, "lowest")).toBeNull();
      }
    }
  });
});

test("a transaction counts as open until it ends, and later ones and snapshots do not count", async () => {
  const database = await server.createDatabase();
  await database.query("CREATE TABLE t (id int)");
  const [early, late] = [await database.connect(), await database.connect()];
  await new Trial(database, { ...STANDARD, username: "watcher" }).withSession(async (session) => {
    await session.snapshot([{ namespace: database.name, name: "t" }], { positioned: false });
    expect(await session.haveEnded!(await session.openTransactions!())).toBe(true);
    await early.query("BEGIN; SELECT * FROM t");
    const open = await session.openTransactions!();
    await early.query("INSERT INTO t VALUES (1)");
    await late.query("BEGIN; INSERT INTO t VALUES (2)");
    expect(await session.haveEnded!(open)).toBe(false);
    await early.query("COMMIT");
    expect(await session.haveEnded!(open)).toBe(true);

    await late.query("COMMIT; LOCK TABLES t WRITE");
    const blocked = early.query("BEGIN; INSERT INTO t VALUES (3)");
    await eventually(async () => (await late.query("SHOW PROCESSLIST")).some(({ State }) => /^Waiting/.test(State)));
    const waiting = await session.openTransactions!();
    expect(await session.haveEnded!(waiting)).toBe(false);
    await late.query("UNLOCK TABLES");
    await blocked;
    expect(await session.haveEnded!(waiting)).toBe(false);
    await early.query("COMMIT");
    expect(await session.haveEnded!(waiting)).toBe(true);
  });
  await Promise.all([early.close(), late.close()]);
});

test("without PROCESS transactions count as open for an hour, and the check gives the grant", async () => {
  const database = await server.createDatabase();
  await database.query("CREATE TABLE t (id int)");
  const unmet = async (username: string, cursorField?: string) => {
    const streams = [{ namespace: database.name, name: "t", logged: false, cursorField }];
    const findings = await new Trial(database, { ...STANDARD, username }).source.check({ streams });
    return findings.filter(({ status }) => status !== "passed");
  };
  expect(await unmet("reader")).toEqual([]);
  expect(await unmet("watcher", "id")).toEqual([]);
  expect(await unmet("reader", "id")).toMatchObject([
    { status: "warning", sql: "GRANT PROCESS ON *.* TO `reader`@`%`;" },
  ]);
  await new Trial(database, STANDARD).withSession(async (session) => {
    const open = (await session.openTransactions!()) as { at: number };
    expect(await session.haveEnded!({ ...open, at: open.at - 3000 })).toBe(false);
    expect(await session.haveEnded!({ ...open, at: open.at - 3601 })).toBe(true);
  });
});

test("with no log, a table is doubted for a new or retyped column, and when another takes its name", async () => {
  const database = await server.createDatabase();
  await database.query("CREATE TABLE t (id int, a int, b int)");
  await new Trial(database, STANDARD).withSession(async (session) => {
    const layout = async () => (await session.describe([{ namespace: database.name, name: "t" }]))[0]!;
    for (const [sql, doubted] of [
      ["INSERT INTO t VALUES (1, 1, 1)", false],
      ["ALTER TABLE t DROP b, MODIFY a bigint FIRST", false],
      ["ALTER TABLE t ADD c int DEFAULT 7", true],
      ["ALTER TABLE t MODIFY c text", true],
      // The catalog's times have whole seconds.
      ["DO SLEEP(1.1); CREATE TABLE n LIKE t; DROP TABLE t; RENAME TABLE n TO t", true],
    ] as const) {
      const stored = await layout();
      await database.query(sql);
      expect(session.doubtBetween(stored, await layout()) !== null, sql).toBe(doubted);
    }
  });
});
