import { startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { loadIbmDb } from "../../packages/connectors/src/db2/driver.ts";
import { createDb2Source } from "../../packages/connectors/src/db2/index.ts";
import { db2Settings } from "../../packages/connectors/src/db2/settings.ts";
import { newDestination } from "../destinations.ts";
import { connect } from "../pipeline.ts";
import { emulatedDatabase, emulatedDriver } from "./emulation.ts";

/** `db2://user:password@host:port/database`: a database for tests alone, set up as docs/sources/db2.md says. */
const url = process.env.DB2_URL && new URL(process.env.DB2_URL);
export const isEmulated = !url;

export const servers = {};
beforeAll(async () => {
  servers.postgres = await startPostgres();
});
afterAll(() => servers.postgres.stop());

export function sourceOf(driver, configuration) {
  return createDb2Source({ settings: db2Settings.parse(configuration), loadDriver: async () => driver });
}

async function newServer() {
  if (!url) return { driver: emulatedDriver, configuration: (await emulatedDatabase(servers.postgres)).configuration };
  const [database, username, password] = [url.pathname.slice(1), url.username, url.password].map(decodeURIComponent);
  return {
    driver: await loadIbmDb(),
    configuration: { host: url.hostname, port: url.port || 50000, database, username, password },
  };
}

/**
 * A Db2 with the schema TESTSCHEMA. Statements are Db2's, with names in quotes, which PostgreSQL would fold otherwise.
 * `onQuery` is awaited before each of the connector's statements, and may give another in its place.
 */
export async function newDb2(replication_method = {}) {
  const { driver, configuration } = await newServer();
  const { host, port, database, username, password } = configuration;
  const session = await driver.open(
    `DATABASE=${database};HOSTNAME=${host};PORT=${port};PROTOCOL=TCPIP;UID=${username};PWD=${password}`,
    {},
  );
  const execute = async (sql) => {
    const [result] = await session.queryResult(sql);
    const rows = sql.startsWith("SELECT") ? await result.fetchN(100_000, { fetchMode: 3 }) : [];
    await result?.close();
    return rows;
  };
  const created = [];
  const db2 = {
    configuration: { ...configuration, schemas: [" testschema "], replication_method },
    driver,
    onQuery: async () => {},
    /** Gives the rows of the last statement. */
    async run(sql) {
      let rows = [];
      for (const statement of sql.split(/;\s*/).filter(Boolean)) rows = await execute(statement.trim());
      return rows;
    },
    async transaction(sql) {
      await session.beginTransaction();
      await db2.run(sql);
      await (isEmulated ? execute("COMMIT") : session.commitTransaction());
    },
    service: (command) => db2.run(`VALUES "ASNCDC".ASNCDCSERVICES('${command}', 'asncdc')`),
    async create(name, columns, { register = true } = {}) {
      created.push(name);
      await db2.run(`CREATE TABLE "TESTSCHEMA"."${name}" (${columns})`);
      if (register) await db2.register(name);
    },
    async register(name) {
      await db2.run(`CALL "ASNCDC".ADDTABLE('TESTSCHEMA', '${name}')`);
      await db2.service("reinit");
    },
    unregister: (name) => db2.run(`CALL "ASNCDC".REMOVETABLE('TESTSCHEMA', '${name}')`),
    async setRegister(name, assignments) {
      await db2.run(`UPDATE "ASNCDC".IBMSNAP_REGISTER SET ${assignments} WHERE SOURCE_TABLE = '${name}'`);
      await db2.service("reinit");
    },
    /** Waits until the agent has all that is committed, and gives its synchpoint. */
    async captured() {
      const reading = await db2.source.open({}, { signal: new AbortController().signal, log: console });
      return (await reading.currentPosition().finally(() => reading.close())).sequence;
    },
    /** A connection into a new PostgreSQL database. */
    async connect(streams) {
      const place = await newDestination("postgres", servers.postgres);
      return { place, connection: await connect(db2.source, place, streams) };
    },
  };
  const watched = {
    async open(...args) {
      const opened = await driver.open(...args);
      const queryResult = opened.queryResult.bind(opened);
      return Object.assign(opened, {
        queryResult: (sql) => Promise.resolve(db2.onQuery(sql)).then((other) => queryResult(other ?? sql)),
      });
    },
  };
  db2.source = sourceOf(watched, db2.configuration);
  if (isEmulated) await db2.run('CREATE SCHEMA "TESTSCHEMA"');
  onTestFinished(async () => {
    if (!isEmulated) await restore(db2, created);
    await session.close();
  });
  return db2;
}

/** A real database serves one test after another. */
async function restore(db2, tables) {
  for (const name of tables) {
    await db2.unregister(name);
    await db2.run(`DROP TABLE "TESTSCHEMA"."${name}"`);
  }
  await db2.run(
    `DELETE FROM "ASNCDC".IBMSNAP_PRUNE_SET; UPDATE "ASNCDC".IBMSNAP_CAPPARMS SET RETENTION_LIMIT = 10080, COMMIT_INTERVAL = 1`,
  );
  await db2.service("start");
}

export const CUSTOMERS = '"TESTSCHEMA"."CUSTOMERS"';
export const CHANGES = '"ASNCDC"."CDC_TESTSCHEMA_CUSTOMERS"';

export async function withCustomers(replication_method) {
  const db2 = await newDb2(replication_method);
  await db2.create("CUSTOMERS", '"ID" INTEGER NOT NULL PRIMARY KEY, "NAME" VARCHAR(40)');
  await db2.run(`INSERT INTO ${CUSTOMERS} VALUES (1, 'a'), (2, 'b'), (3, 'c')`);
  return db2;
}

/** Runs `work` before the connector's first statement that matches. */
export function once(db2, pattern, work) {
  db2.onQuery = async (sql) => {
    if (!pattern.test(sql)) return;
    db2.onQuery = () => {};
    await work();
  };
}
