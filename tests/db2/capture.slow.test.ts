import { describe, expect, test } from "vitest";
import { APPEND, pick, sorted } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";
import { CHANGES, CUSTOMERS, isEmulated, newDb2, once, sourceOf, withCustomers } from "./setting.ts";

const SCAN = /WAIT FOR OUTCOME/;
const appended = [{ name: "CUSTOMERS", syncMode: APPEND }];
const customers = async (place) => sorted(await place.rows("CUSTOMERS"), "ID", "NAME").map((row) => row.join(""));
const history = async (place, name = "CUSTOMERS") =>
  (await place.rows(name)).map((row) => `${row._ab_cdc_deleted_at ? "-" : ""}${row.ID}${row.NAME}`);
const values = (count, row) => Array.from({ length: count }, (_, index) => `(${row(index)})`).join(", ");

describe("the first copy", () => {
  test("shows the rows as they were at its position, whatever the scan met, and each later change comes once", async () => {
    const db2 = await withCustomers();
    const { place, connection } = await db2.connect(appended);
    once(db2, SCAN, () =>
      db2.run(`UPDATE ${CUSTOMERS} SET "NAME" = 'x' WHERE "ID" = 1; UPDATE ${CUSTOMERS} SET "NAME" = 'y' WHERE "ID" = 1;
        DELETE FROM ${CUSTOMERS} WHERE "ID" = 2; UPDATE ${CUSTOMERS} SET "ID" = 5 WHERE "ID" = 3; INSERT INTO ${CUSTOMERS} VALUES (4, 'd')`),
    );
    await connection.sync();
    expect(await customers(place)).toEqual(["1a", "2b", "3c"]);
    await connection.sync();
    expect((await history(place)).slice(3)).toEqual(["1x", "1y", "-2b", "-3c", "5c", "4d"]);
  });

  test("counts the equal rows of a keyless table, and locks it only if it changes meanwhile", async () => {
    const db2 = await newDb2();
    await db2.create("CUSTOMERS", '"ID" INTEGER, "NAME" VARCHAR(40)');
    await db2.run(`INSERT INTO ${CUSTOMERS} VALUES (1, 'a'), (1, 'a'), (2, NULL), (3, 'c')`);
    const { place, connection } = await db2.connect();
    once(db2, SCAN, () =>
      db2.run(`INSERT INTO ${CUSTOMERS} VALUES (1, 'a'); UPDATE ${CUSTOMERS} SET "NAME" = 'b' WHERE "ID" = 2`),
    );
    await connection.sync();
    expect(await customers(place)).toEqual(["1a", "1a", "2", "3c"]);
    await db2.run(`DELETE FROM ${CUSTOMERS} WHERE "ID" = 3`);
    await connection.sync();
    expect(await customers(place)).toEqual(["1a", "1a", "1a", "2b"]);
    await connection.sync({ type: "refresh" });
    expect(connection.logs.filter((line) => line.includes("short lock"))).toHaveLength(1);
  });

  test.for(["NOT NULL PRIMARY KEY", ""])("is the same in several passes, with an ID that is %j", async (key) => {
    const db2 = await newDb2();
    await db2.create("CUSTOMERS", `"ID" INTEGER ${key}, "NAME" VARCHAR(40)`);
    await db2.run(`INSERT INTO ${CUSTOMERS} VALUES ${values(60, (index) => `${key ? index : index >> 1}, 'old'`)}`);
    const { place, connection } = await db2.connect(appended);
    const before = (await db2.run(`SELECT "ID" FROM ${CUSTOMERS}`)).map(([id]) => `${id}old`);
    let [scans, wasCounted] = [0, false];
    db2.onQuery = async (sql) => {
      if (SCAN.test(sql) && scans++ === 0) {
        await db2.run(`UPDATE ${CUSTOMERS} SET "NAME" = 'new' WHERE "ID" < 10; DELETE FROM ${CUSTOMERS} WHERE "ID" > 20;
          INSERT INTO ${CUSTOMERS} VALUES ${values(10, (index) => `${index + 100}, 'new'`)}`);
      }
      // A second pass takes half a million changes, so the count is made larger.
      wasCounted ||= sql.includes("VARCHAR(COUNT(*))");
      return sql.replace("VARCHAR(COUNT(*))", "VARCHAR(COUNT(*) * 20000)");
    };
    await connection.sync();
    expect(wasCounted).toBe(true);
    expect((await history(place)).sort()).toEqual(before.sort());
  });

  test("gives up the lock of a keyless table when the agent takes too long, and its writers go on", async () => {
    const db2 = await newDb2();
    await db2.create("CUSTOMERS", '"ID" INTEGER, "NAME" VARCHAR(40)');
    const { place, connection } = await db2.connect();
    once(db2, SCAN, async () => {
      await db2.run(`INSERT INTO ${CUSTOMERS} VALUES (1, 'a')`);
      once(db2, /^LOCK TABLE/, () => db2.service("stop"));
    });
    await expect(connection.sync()).rejects.toMatchObject({ code: "DB2_KEYLESS_TABLE_BUSY", retryable: true });
    await db2.run(`INSERT INTO ${CUSTOMERS} VALUES (2, 'b')`);
    await db2.service("start");
    await connection.sync();
    expect(await customers(place)).toEqual(["1a", "2b"]);
  });

  test("fails if the changes that it needs are pruned meanwhile", async () => {
    const db2 = await withCustomers();
    const { connection } = await db2.connect();
    once(db2, SCAN, async () => {
      await db2.run(`DELETE FROM ${CUSTOMERS}`);
      await db2.captured();
      await db2.run(`DELETE FROM ${CHANGES}`);
    });
    await expect(connection.sync()).rejects.toMatchObject({ code: "DB2_CHANGES_PRUNED", retryable: true });
  });
});

describe("changes", () => {
  test("a delete and an insert of one key are an update only within a commit, and bear its time", async () => {
    const db2 = await withCustomers();
    const { place, connection } = await db2.connect(appended);
    await connection.sync();
    const replace = (id) =>
      `DELETE FROM ${CUSTOMERS} WHERE "ID" = ${id}; INSERT INTO ${CUSTOMERS} VALUES (${id}, 'new')`;
    await db2.transaction(replace(1));
    await db2.run(replace(2));
    await db2.captured();
    await db2.run(`UPDATE "ASNCDC".IBMSNAP_UOW SET IBMSNAP_LOGMARKER = '2024-07-01 12:00:00.123456'`);
    connection.source = sourceOf(db2.driver, {
      ...db2.configuration,
      replication_method: { server_time_zone: "Europe/Berlin" },
    });
    await connection.sync();
    expect((await history(place)).slice(3)).toEqual(["1new", "-2b", "2new"]);
    const [last] = await place.query(
      `SELECT max(_ab_cdc_deleted_at) = '2024-07-01 10:00:00.123456Z' AS "isRight" FROM "CUSTOMERS"`,
    );
    expect(last.isRight).toBe(true);
  });

  test("an update stays one where a page ends between its two rows", async () => {
    const db2 = await withCustomers();
    await db2.run(`INSERT INTO ${CUSTOMERS} VALUES ${values(100, (index) => `${index + 10}, 'old'`)}`);
    const { place, connection } = await db2.connect(appended);
    await connection.sync();
    await db2.transaction(
      `INSERT INTO ${CUSTOMERS} VALUES (4, 'd'); UPDATE ${CUSTOMERS} SET "NAME" = 'new' WHERE "ID" >= 10`,
    );
    expect(await connection.sync()).toBe(101);
    expect((await history(place)).filter((row) => row.startsWith("-"))).toEqual([]);
  });

  test("U rows are read with their before-images, and refused without", async () => {
    const db2 = await withCustomers();
    const { place, connection } = await db2.connect();
    await db2.setRegister("CUSTOMERS", "CHG_UPD_TO_DEL_INS = 'N'");
    await expect(connection.sync()).rejects.toMatchObject({ code: "DB2_NO_BEFORE_IMAGE" });
    await db2.run(
      `ALTER TABLE ${CHANGES} ADD COLUMN "XID" INTEGER; ALTER TABLE ${CHANGES} ADD COLUMN "XNAME" VARCHAR(40)`,
    );
    await db2.setRegister("CUSTOMERS", "BEFORE_IMG_PREFIX = 'X'");
    once(db2, SCAN, () =>
      db2.run(
        `UPDATE ${CUSTOMERS} SET "ID" = 9, "NAME" = 'z' WHERE "ID" = 1; UPDATE ${CUSTOMERS} SET "NAME" = 'y' WHERE "ID" = 2`,
      ),
    );
    await connection.sync();
    expect(await customers(place)).toEqual(["1a", "2b", "3c"]);
    await connection.sync();
    expect(await customers(place)).toEqual(["2y", "3c", "9z"]);
  });

  test("a mirror ends up right when one statement moves rows onto each other's keys", async () => {
    const db2 = await newDb2();
    await db2.create(
      "CUSTOMERS",
      `"ID" INTEGER NOT NULL PRIMARY KEY ${isEmulated ? "DEFERRABLE" : ""}, "NAME" VARCHAR(40)`,
    );
    await db2.run(`INSERT INTO ${CUSTOMERS} VALUES (1, 'a'), (2, 'a'), (3, 'c')`);
    const { place, connection } = await db2.connect();
    await connection.sync();
    await db2.run(`UPDATE ${CUSTOMERS} SET "ID" = "ID" + 1`);
    await connection.sync();
    expect(await customers(place)).toEqual(["2a", "3a", "4c"]);
  });

  test("large objects are read late, and marked", async () => {
    const db2 = await newDb2();
    await db2.create("CUSTOMERS", '"ID" INTEGER NOT NULL PRIMARY KEY, "NAME" CLOB');
    await db2.run(`INSERT INTO ${CUSTOMERS} VALUES (1, 'é')`);
    const { place, connection } = await db2.connect(appended);
    await connection.sync();
    await db2.run(
      `UPDATE ${CUSTOMERS} SET "NAME" = 'new'; INSERT INTO ${CUSTOMERS} VALUES (2, 'gone'); DELETE FROM ${CUSTOMERS} WHERE "ID" = 2`,
    );
    await connection.sync();
    expect((await place.rows("CUSTOMERS")).map((row) => [row.NAME, row._airbyte_meta?.changes[0].change])).toEqual([
      ["é", undefined],
      ["new", "READ_LATE"],
      [null, "UNAVAILABLE"],
      [null, undefined],
    ]);
  });

  test("a column that the change table lacks still reaches the destination", async () => {
    const db2 = await withCustomers();
    const [mirror, append] = [await db2.connect(), await db2.connect(appended)];
    const sync = () => mirror.connection.sync().then(() => append.connection.sync());
    await sync();
    await db2.run(
      `ALTER TABLE ${CUSTOMERS} ADD COLUMN "TIER" INTEGER DEFAULT 7; UPDATE ${CUSTOMERS} SET "TIER" = 8 WHERE "ID" = 1`,
    );
    await sync();
    await db2.run(`UPDATE ${CUSTOMERS} SET "TIER" = 9 WHERE "ID" = 2`);
    await sync();
    expect(sorted(await mirror.place.rows("CUSTOMERS"), "ID", "TIER").join(" ")).toBe("1,8 2,9 3,7");
    expect(pick(await append.place.rows("CUSTOMERS"), "TIER").flat()).toEqual([null, null, null, 8, 9]);
    expect(await db2.source.check()).toContainEqual(
      expect.objectContaining({ code: "DB2_READ_LATE", sql: expect.stringContaining("ADDTABLE") }),
    );
    await db2.setRegister("CUSTOMERS", "CHGONLY = 'Y'");
    await expect(mirror.connection.sync()).rejects.toMatchObject({ code: "DB2_COLUMNS_NOT_CAPTURED" });
  });

  test("values are exact, and the same by copy and by change table", async () => {
    const cases = [
      ["BIGINT", "9007199254740993", "9007199254740993"],
      ["DECIMAL(31,10)", "123456789012345678901.0123456789", "123456789012345678901.0123456789"],
      ["DECIMAL(5,2)", "-0.5", "-0.50"],
      ["DECFLOAT", "1.234567890123456789012345678", "1.234567890123456789012345678"],
      ["DOUBLE PRECISION", "0.30000000000000004", "0.30000000000000004"],
      ["REAL", "0.1", "0.1"],
      ["BOOLEAN", "FALSE", "false"],
      ["DATE", "'0001-01-01'", "0001-01-01"],
      ["TIME", "'23:59:58'", "23:59:58"],
      ["TIMESTAMP", "'2024-03-10 02:30:00.120000'", "2024-03-10 02:30:00.12"],
      ["CHAR(4)", "'ab'", "ab  "],
      ["VARCHAR(20)", "'é😀''\\'", "é😀'\\"],
      [isEmulated ? "VARGRAPHIC" : "VARGRAPHIC(9)", "'日本'", "日本"],
      ["BLOB", isEmulated ? "X'00FF'" : "BLOB(X'00FF')", "\\x00ff"],
    ];
    const db2 = await newDb2();
    await db2.create(
      "CUSTOMERS",
      `"ID" INTEGER NOT NULL PRIMARY KEY, ${cases.map(([type], index) => `"c ""${index}" ${type}`)}`,
    );
    const insert = (id) =>
      db2.run(
        `INSERT INTO ${CUSTOMERS} VALUES (${id}, ${cases.map(([, literal]) => literal)}); INSERT INTO ${CUSTOMERS} ("ID") VALUES (${id + 1})`,
      );
    await insert(1);
    const { place, connection } = await db2.connect();
    await connection.sync();
    await insert(3);
    await connection.sync();
    const rows = await place.query(
      `SELECT ${cases.map((_, index) => `"c ""${index}"::text`)} FROM "CUSTOMERS" ORDER BY "ID"`,
    );
    const pair = [cases.map(([, , text]) => text), cases.map(() => null)];
    expect(rows.map(Object.values)).toEqual([...pair, ...pair]);
    expect(await connection.verify()).toMatchObject({ missing: 0, extra: 0, different: 0 });
  });
});

describe("missing changes", () => {
  const dropOldest = `DELETE FROM ${CHANGES} WHERE "ID" < 9`;
  const losses = {
    "pruned for another subscriber": [
      "DB2_CHANGES_PRUNED",
      (db2, head) =>
        db2.run(
          `${dropOldest}; INSERT INTO "ASNCDC".IBMSNAP_PRUNE_SET (TARGET_SERVER, APPLY_QUAL, SET_NAME, SYNCHPOINT) VALUES ('KAFKA', 'KAFKAQUAL', 'SET001', X'${head}')`,
        ),
    ],
    "pruned by age": [
      "DB2_CHANGES_PRUNED",
      (db2) => db2.run(`${dropOldest}; UPDATE "ASNCDC".IBMSNAP_CAPPARMS SET RETENTION_LIMIT = 0`),
    ],
    "emptied by hand": ["DB2_CHANGES_PRUNED", (db2) => db2.run(`DELETE FROM ${CHANGES}`)],
    "captured anew from a later point": [
      "DB2_CAPTURE_INTERRUPTED",
      (db2, head) => db2.setRegister("CUSTOMERS", `CD_OLD_SYNCHPOINT = X'${head}'`),
    ],
    "registered again": [
      "DB2_REGISTERED_AGAIN",
      (db2) => db2.unregister("CUSTOMERS").then(() => db2.register("CUSTOMERS")),
    ],
    "started cold": [
      "LOG_LOST",
      (db2, head) =>
        db2.run(`DELETE FROM ${CHANGES}; UPDATE "ASNCDC".IBMSNAP_RESTART SET CAPTURE_FIRST_SEQ = X'${head}'`),
    ],
  };

  test.each(Object.entries(losses))("%s: a mirror is copied again, and the others stop", async (_, [code, lose]) => {
    const db2 = await withCustomers();
    const [mirror, strict, append] = [await db2.connect(), await db2.connect(), await db2.connect(appended)];
    const replication_method = { invalid_cdc_cursor_position_behavior: "Fail sync" };
    strict.connection.source = sourceOf(db2.driver, { ...db2.configuration, replication_method });
    for (const { connection } of [mirror, strict, append]) await connection.sync();
    await db2.run(`DELETE FROM ${CUSTOMERS} WHERE "ID" = 1; INSERT INTO ${CUSTOMERS} VALUES (9, 'z')`);
    await lose(db2, await db2.captured());

    await expect(strict.connection.sync()).rejects.toMatchObject({ code });
    await expect(append.connection.sync()).rejects.toMatchObject({ code: code === "LOG_LOST" ? code : "LOG_GAP" });
    await mirror.connection.sync();
    await strict.connection.sync({ type: "refresh" });
    for (const { place } of [mirror, strict]) expect(await customers(place)).toEqual(["2b", "3c", "9z"]);
  });

  test("pruning up to the checkpoint loses nothing, and pruning that overtakes a read is noticed", async () => {
    const db2 = await withCustomers({ invalid_cdc_cursor_position_behavior: "Fail sync" });
    const { connection } = await db2.connect();
    await connection.sync();
    await db2.run(`DELETE FROM ${CHANGES}; INSERT INTO ${CUSTOMERS} VALUES (4, 'd')`);
    expect(await connection.sync()).toBe(1);
    await db2.run(`INSERT INTO ${CUSTOMERS} VALUES ${values(50, (index) => `${index + 10}, 'x'`)}`);
    once(db2, /IBMSNAP_INTENTSEQ >/, () => db2.run(`DELETE FROM ${CHANGES} WHERE "ID" < 40`));
    await expect(connection.sync()).rejects.toMatchObject({ code: "DB2_CHANGES_PRUNED" });
  });

  test("a stopped agent fails the sync, which goes on once it runs", async () => {
    const db2 = await withCustomers({ capture_timeout_seconds: isEmulated ? 1 : 20 });
    const { place, connection } = await db2.connect();
    await connection.sync();
    const run = startStreaming(connection);
    await run.caughtUp();
    await db2.service("stop");
    await db2.run(`DELETE FROM ${CUSTOMERS} WHERE "ID" = 1`);
    await run.ended;
    expect(run.error).toMatchObject({ code: "DB2_CAPTURE_STOPPED" });
    await expect(connection.sync()).rejects.toMatchObject({ code: "DB2_CAPTURE_STOPPED", retryable: true });
    const finding = (await db2.source.check()).find(({ code }) => code === "DB2_CAPTURE_STOPPED");
    await db2.run(finding.sql);
    await connection.sync();
    expect(await customers(place)).toEqual(["2b", "3c"]);
  });
});

test("a continuous connection follows changes and a new column, and verify and repair find damage", async () => {
  const db2 = await withCustomers();
  const { place, connection } = await db2.connect();
  const run = startStreaming(connection);
  await run.caughtUp();
  await db2.run(`UPDATE ${CUSTOMERS} SET "NAME" = 'x' WHERE "ID" = 1; DELETE FROM ${CUSTOMERS} WHERE "ID" = 2`);
  await run.until(async () => String(await customers(place)) === "1x,3c");
  await db2.run(`ALTER TABLE ${CUSTOMERS} ADD COLUMN "TIER" INTEGER DEFAULT 7`);
  await run.until(async () => (await place.rows("CUSTOMERS"))[0].TIER === 7);
  await run.stop();

  await place.query(`UPDATE "CUSTOMERS" SET "NAME" = 'wrong' WHERE "ID" = 3`);
  once(db2, SCAN, () => db2.run(`INSERT INTO ${CUSTOMERS} VALUES (8, 'h', 1)`));
  expect(await connection.verify()).toMatchObject({ missing: 0, extra: 0, different: 1 });
  await connection.repair();
  expect(await customers(place)).toEqual(["1x", "3c", "8h"]);
});

test("a backfill reads only the rows that meet its condition", async () => {
  const db2 = await withCustomers();
  const session = await db2.source.open({}, { signal: new AbortController().signal, log: console });
  await session.currentPosition();
  const snapshot = await session.snapshot(await db2.source.listTables(), { positioned: true });
  const [table] = snapshot.tables;
  const where = { kind: "compare", column: "ID", operator: ">", value: "2" };
  const names = [];
  for await (const batch of snapshot.read(table, table.columns, { column: "ID", where }))
    names.push(batch.rowCount, batch.textOf(0, "NAME"));
  await Promise.all([snapshot.close(), session.close()]);
  expect(names).toEqual([1, "c"]);
});

test("the check's SQL mends what it finds", async () => {
  const db2 = await newDb2();
  await db2.create("CUSTOMERS", '"ID" INTEGER NOT NULL, "NAME" VARCHAR(40), UNIQUE ("ID")', { register: false });
  const scope = {
    streams: [{ namespace: "TESTSCHEMA", name: "CUSTOMERS", logged: true }],
    longestPauseSeconds: 86_400,
  };
  const mend = async (...codes) => {
    const findings = (await db2.source.check(scope)).filter(({ sql }) => sql);
    expect(pick(findings, "code").flat()).toEqual(codes);
    for (const { sql } of findings) await db2.run(sql);
  };
  await mend("DB2_NOT_REGISTERED");
  await db2.run(`UPDATE "ASNCDC".IBMSNAP_CAPPARMS SET RETENTION_LIMIT = 60, COMMIT_INTERVAL = 30`);
  await db2.setRegister("CUSTOMERS", "CHG_UPD_TO_DEL_INS = 'N'");
  await mend("DB2_SLOW_CAPTURE", "DB2_SHORT_RETENTION", "DB2_NO_BEFORE_IMAGE");
  await mend();
  expect(await db2.source.discover()).toMatchObject([{ key: ["ID"], captureObstacle: undefined }]);
  await db2.setRegister("CUSTOMERS", "STATE = 'S'");
  await mend("DB2_REGISTRATION_INACTIVE");

  const lastCode = async (settings) =>
    (await sourceOf(db2.driver, { ...db2.configuration, ...settings }).check(scope)).find(
      ({ status }) => status === "failed",
    ).code;
  expect(await lastCode({ password: "wrong" })).toBe("DB2_WRONG_PASSWORD");
  expect(await lastCode({ database: "nowhere" })).toBe("DB2_NO_DATABASE");
  expect(await lastCode({ replication_method: { capture_schema: "other" } })).toBe("DB2_CAPTURE_NOT_SET_UP");
});
