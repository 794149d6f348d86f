import { createServer } from "node:net";
import type { CheckScope } from "@rowtide/core";
import { type DatabaseServer, eventually, freePort, startMariadb, type TestDatabase } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mysqlSource } from "./index.ts";
import { Server } from "./server.ts";
import { mysqlSettings } from "./settings.ts";
import { createReader, isMariadb, rowsOf, Trial } from "./trial.ts";

/** As MySQL does unless told not to. */
const LISTS_LOCKS = { performance_schema: "ON", performance_schema_instrument: "wait/lock/metadata/sql/mdl=ON" };

let server: DatabaseServer;
let database: TestDatabase;
let mariadb: boolean;

beforeAll(async () => {
  server = await startMariadb({ tls: true, settings: { binlog_expire_logs_seconds: 864_000, ...LISTS_LOCKS } });
  mariadb = await isMariadb(server);
  await createReader(server);
  database = await server.createDatabase("shop");
  await database.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
});
afterAll(() => server.stop());

async function unmet(overrides: object = {}, scope?: CheckScope) {
  const findings = await new Trial(database, overrides).source.check(scope);
  return findings.filter((finding) => finding.status !== "passed");
}
const codes = async (overrides?: object, scope?: CheckScope) => (await unmet(overrides, scope)).map(({ code }) => code);
const streams = (...names: string[]) => ({ streams: names.map((name) => ({ namespace: "shop", name, logged: true })) });

test("settings take Airbyte's spellings and drop its tuning fields", () => {
  const base = { host: " db ", database: "shop", username: "u" };
  const parse = (extra: object) => mysqlSettings.parse({ ...base, ...extra });
  expect(parse({})).toMatchObject({ host: "db", port: 3306, ssl_mode: { mode: "preferred" } });
  expect(parse({ ssl: true }).ssl_mode.mode).toBe("required");
  expect(parse({ ssl: true, ssl_mode: { mode: "Verify-CA" } }).ssl_mode.mode).toBe("verify_ca");
  const standard = parse({ jdbc_url_params: "a=b", replication_method: { method: "Standard", server_time_zone: "" } });
  expect(JSON.stringify(standard)).not.toMatch(/jdbc|time_zone/);
  expect(mysqlSource.create(standard, "id").readsLog).toBe(false);
  expect(() => parse({ ssl_mode: { mode: "maybe" } })).toThrow(/maybe.* is not supported/);
});

test("the documented user passes every check", async () => {
  const { source } = new Trial(database);
  const findings = await source.check({ longestPauseSeconds: 3600 });
  expect(findings.filter((finding) => finding.status !== "passed")).toEqual([]);
  expect(findings.map(({ code }) => code)).toEqual(expect.arrayContaining(["MYSQL_LOG_BIN", "MYSQL_SELECT"]));
  expect(await source.logStatus({ connectionId: "c", ordinal: 1 })).toEqual({ retentionSeconds: 864_000 });
});

test("a wrong password, closed port, unknown database or other kind of server is named", async () => {
  expect(await codes({ password: "wrong" })).toEqual(["MYSQL_WRONG_PASSWORD"]);
  expect(await codes({ port: await freePort() })).toEqual(["CONNECTION_REFUSED"]);
  expect(await codes({ database: "shpo" })).toEqual(["MYSQL_NO_DATABASE"]);
  const port = await freePort();
  const other = createServer((socket) => socket.end("HTTP/1.1 400 Bad Request\r\n\r\n")).listen(port, server.host);
  expect(await codes({ port })).toEqual(["CONNECTION_LOST"]);
  other.close();
});

test("TLS verifies what its mode says", async () => {
  const tls = (mode: string, host: string, ca = server.ca) => codes({ host, ssl_mode: { mode, ca_certificate: ca } });
  // So that MySQL cannot sign the user in from its cache.
  await server.query("FLUSH PRIVILEGES");
  expect(await tls("disabled", server.host)).toEqual([]);
  expect(await tls("required", server.host, "")).toEqual([]);
  expect(await tls("verify_ca", server.host)).toEqual([]);
  expect(await tls("verify_ca", server.host, "")).toEqual(["MYSQL_TLS_FAILED"]);
  expect(await tls("verify_identity", "localhost")).toEqual([]);
  expect(await tls("verify_identity", server.host)).toEqual(["MYSQL_TLS_FAILED"]);
  expect(await codes({ ssl_mode: { mode: "required", client_key: "no key" } })).toEqual(["MYSQL_TLS_FAILED"]);
  expect((await new Trial(database).source.check())[0]!.message).toContain("over TLS");
});

test("every missing grant and setting is named at once, and the SQL given mends them", async () => {
  await server.query(`CREATE USER 'o''neil' IDENTIFIED BY 'secret';
    SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL`);
  const findings = await unmet({ username: "o'neil" });
  expect(findings.map(({ code }) => code.replace("MYSQL_", ""))).toEqual([
    ...["SELECT", "BINLOG_FORMAT", "BINLOG_ROW_IMAGE", "REPLICATION_CLIENT", "REPLICATION_SLAVE"],
    ...(mariadb ? [] : ["RELOAD"]),
  ]);
  await expect(new Trial(database).copy()).rejects.toMatchObject({ code: "MYSQL_BINLOG_FORMAT", retryable: false });
  for (const { sql } of findings) await server.query(sql!);
  expect(await unmet({ username: "o'neil" })).toEqual([]);
  expect(rowsOf((await new Trial(database, { username: "o'neil" }).copy()).t!)).toEqual([["1"]]);
});

test("discovery gives the grant for a database that the user may not read", async () => {
  await server.query("CREATE USER outsider IDENTIFIED BY 'secret'");
  const { source } = new Trial(database, { username: "outsider" });
  const { hint } = await source.discover().catch((error) => error);
  await server.query(hint.slice(hint.indexOf("GRANT")));
  expect(await source.discover()).toMatchObject([{ name: "t" }]);
});

test("grants count when they come through a role, and LOCK TABLES serves in place of RELOAD", async () => {
  await server.query(`CREATE ROLE syncing; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO syncing;
    GRANT SELECT, LOCK TABLES ON shop.* TO syncing; CREATE USER member IDENTIFIED BY 'secret';
    GRANT syncing TO member; SET DEFAULT ROLE syncing ${mariadb ? "FOR" : "TO"} member`);
  expect(await unmet({ username: "member" })).toEqual([]);
  expect(rowsOf((await new Trial(database, { username: "member" }).copy()).t!)).toEqual([["1"]]);
});

test("a table that the user may not read is not taken for a dropped one", async () => {
  await database.query(`CREATE TABLE hidden (id int PRIMARY KEY); CREATE USER narrow IDENTIFIED BY 'secret';
    CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES hidden (id) ON DELETE CASCADE);
    GRANT RELOAD, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO narrow; GRANT SELECT ON child TO narrow`);
  const narrow = { username: "narrow" };
  expect(await codes(narrow, streams("hidden"))).toEqual(["MYSQL_SELECT"]);
  expect(await codes(narrow, streams("child"))).toEqual(["MYSQL_PERMISSION_DENIED", "MYSQL_CASCADES"]);
  expect(await codes({}, streams("child", "gone"))).toEqual(["MYSQL_TABLE_UNREADABLE", "MYSQL_CASCADES"]);
  const describing = new Trial(database, narrow).withSession((session) => session.describe(streams("hidden").streams));
  await expect(describing).rejects.toMatchObject({ code: "MYSQL_PERMISSION_DENIED" });
  await server.query((await unmet(narrow, streams("child")))[0]!.sql!);
  expect(await codes(narrow, streams("child"))).toEqual(["MYSQL_CASCADES"]);
  await database.query("DROP TABLE child, hidden");
});

test("a table whose changes cannot be captured comes with the SQL that mends it", async () => {
  const options = { plain: "ENGINE = MyISAM", ...(mariadb && { versioned: "WITH SYSTEM VERSIONING" }) };
  for (const [name, option] of Object.entries(options)) {
    await database.query(`CREATE TABLE ${name} (id int PRIMARY KEY) ${option}`);
    const [obstacle] = await unmet({}, streams(name));
    await server.query(obstacle!.sql!);
    expect(await unmet({}, streams(name))).toEqual([]);
    await database.query(`DROP TABLE ${name}`);
  }
});

test("a user who may read only some columns passes for just those", async () => {
  await database.query(`CREATE TABLE staff (id int PRIMARY KEY, pay int); CREATE USER clerk IDENTIFIED BY 'secret';
    GRANT SELECT (id), INSERT (pay) ON staff TO clerk`);
  const choosing = (selectedFields?: string[]) =>
    codes({ username: "clerk" }, { streams: [{ namespace: "shop", name: "staff", logged: false, selectedFields }] });
  expect([await choosing(), await choosing(["id", "pay"]), await choosing(["id"])]).toEqual([
    ["MYSQL_SELECT"],
    ["MYSQL_SELECT"],
    [],
  ]);
  await database.query("DROP TABLE staff");
});

test("a table that another session has locked does not hold the check up", async () => {
  const locker = await database.connect();
  await locker.query("LOCK TABLES t WRITE");
  const found = await codes();
  await locker.close();
  expect(found).toEqual([]);
});

test("a binlog that expires between syncs, or never, is warned of", async () => {
  const [tooShort] = await unmet({}, { longestPauseSeconds: 7 * 86_400 });
  expect(tooShort).toMatchObject({ status: "warning", message: expect.stringMatching(/10 days.*7 days/) });
  await server.query(tooShort!.sql!);
  expect(await unmet({}, { longestPauseSeconds: 7 * 86_400 })).toEqual([]);
  await server.query("SET GLOBAL binlog_expire_logs_seconds = 0");
  const [never] = await unmet();
  expect(never).toMatchObject({ status: "warning", message: expect.stringContaining("disk") });
  await server.query(never!.sql!);
});

test("a server that falls silent is given up on", async () => {
  const { control } = await Server.open(mysqlSettings.parse(database.configuration), new AbortController().signal);
  const reader = { state: "filling" as const, accept: () => false, take: () => null };
  const answer = control.exchange(Buffer.from("\x03DO SLEEP(5)"), reader, 50).next();
  await expect(answer).rejects.toMatchObject({ code: "CONNECTION_LOST", retryable: true });
});

/** A session whose log keeps its warnings and its waits for locks. */
async function watchedSession() {
  const [warnings, waits]: [string[], string[]] = [[], []];
  const log = { info() {}, warn: warnings.push.bind(warnings), waitsForLock: (message: string) => waits.push(message) };
  const context = { signal: new AbortController().signal, log };
  const session = await new Trial(database).source.open({ connectionId: "c", ordinal: 1 }, context);
  return { session, warnings, waits };
}

test("a copy waits for a locked table, and names the session that holds it", async () => {
  const { session, warnings, waits } = await watchedSession();
  const snapshot = await session.snapshot(streams("t").streams, { positioned: false });
  const blocker = await database.connect();
  const [{ id }] = await blocker.query("SELECT CONNECTION_ID() AS id");
  await blocker.query("LOCK TABLES t WRITE");
  const [table] = snapshot.tables;
  const first = snapshot.read(table!, table!.columns)[Symbol.asyncIterator]().next();
  await eventually(() => waits.length > 0);
  expect(warnings).toEqual([expect.stringContaining(`session ${id} `)]);
  await server.query(waits[0]!.slice(waits[0]!.indexOf("KILL")));
  expect(rowsOf([(await first).value])).toEqual([["1"]]);
  await session.close();
});

test("a snapshot waits for its read lock, and names the statement in the way (MySQL only: MariaDB takes none)", async ({
  skip,
}) => {
  skip(mariadb, "set ROWTIDE_TEST_MYSQLD to run it");
  await server.query("GRANT PROCESS ON *.* TO reader");
  const blocker = await database.connect();
  const [{ id }] = await blocker.query("SELECT CONNECTION_ID() AS id");
  const blocking = blocker.query("SELECT SLEEP(600) FROM t").catch(() => {});
  await eventually(async () => (await server.query("SHOW PROCESSLIST")).some(({ State }) => State === "User sleep"));
  const { session, waits } = await watchedSession();
  const snapshot = session.snapshot(streams("t").streams, { positioned: true });
  await eventually(() => waits.some((message) => message.endsWith(`KILL QUERY ${id};`)));
  await server.query(`KILL QUERY ${id}`);
  expect((await snapshot).position).toMatchObject({ version: 1 });
  await Promise.all([blocking.then(() => blocker.close()), session.close()]);
});

test("a binlog that is filtered, lacks a replica's changes or is off fails the check", async () => {
  await server.query(
    mariadb
      ? `CHANGE MASTER TO MASTER_HOST = '${server.host}', MASTER_PORT = ${await freePort()}`
      : `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '${server.host}', SOURCE_PORT = ${await freePort()}`,
  );
  await server.restart({ binlog_ignore_db: "shop", log_slave_updates: "OFF" });
  expect(await codes()).toEqual(["MYSQL_REPLICA_UPDATES", "MYSQL_BINLOG_FILTER"]);
  await server.query("STOP REPLICA; RESET REPLICA ALL");
  await server.restart({ skip_log_bin: "" });
  expect(await codes()).toEqual(["MYSQL_LOG_BIN"]);
  expect(await codes({ replication_method: { method: "STANDARD" } })).toEqual([]);
});
