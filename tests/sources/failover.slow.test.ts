import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { eventually, startGate, startMariadb, startPostgres } from "@rowtide/testkit";
import { describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, MIRROR, sorted } from "../pipeline.ts";

const TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";

/** A connection into DuckDB that can be pointed at another port, as a host name would be. */
async function follow(type, db, syncMode) {
  const place = await newDestination("duckdb");
  const sourceAt = (port) => createSource(type, { ...db.configuration, port }, syncMode);
  const connection = await connect(sourceAt(db.configuration.port), place, [{ name: "t", syncMode }]);
  await connection.sync();
  return Object.assign(connection, {
    ids: async () => sorted(await place.rows("t"), "id").join(" "),
    moveTo: ({ port }) => Object.assign(connection, { source: sourceAt(port) }),
  });
}

describe.concurrent("a promoted PostgreSQL standby", () => {
  /** `keepsSlots` copies the slots' files to the standby, as some failover managers do. */
  async function failOver({ onTestFinished }, { behind, keepsSlots }) {
    const primary = await startPostgres();
    onTestFinished(primary.stop);
    // The database in which a test server's own `query` runs.
    const db = { configuration: { ...(await primary.createDatabase()).configuration, database: "postgres" } };
    await primary.query(TABLE);
    const gate = await startGate(primary.port);
    onTestFinished(gate.close);
    const standby = await startPostgres({ standbyOf: { ...primary, port: gate.port } });
    onTestFinished(standby.stop);
    const replayed = async () => {
      const [{ lsn }] = await primary.query("SELECT pg_current_wal_insert_lsn() AS lsn, txid_current()");
      await eventually(
        async () => (await standby.query("SELECT WHERE pg_last_wal_replay_lsn() >= $1", [lsn])).length > 0,
      );
    };
    const [mirror, append] = [await follow("postgres", db, MIRROR), await follow("postgres", db, APPEND)];
    await replayed();
    if (keepsSlots) {
      await primary.query("CHECKPOINT");
      execFileSync("cp", ["-Rp", join(primary.folder, "pg_replslot"), standby.folder]);
      await standby.restart();
    }
    if (behind) gate.close();
    await primary.query("INSERT INTO t VALUES (2)");
    for (const connection of [mirror, append]) await connection.sync();
    if (!behind) await replayed();
    gate.close();
    await standby.query("SELECT pg_promote()");
    await standby.query("INSERT INTO t VALUES (3)");
    // Its log now reaches past the checkpoints.
    await standby.query("SELECT pg_switch_wal(); CREATE TABLE later (id int)");
    return [mirror.moveTo(standby), append.moveTo(standby)];
  }

  test("with no slot has mirrors copied again, and stops append streams", async (context) => {
    const [mirror, append] = await failOver(context, { behind: false, keepsSlots: false });
    await mirror.sync();
    expect([await mirror.ids(), mirror.logs.join()]).toEqual(["1 2 3", expect.stringContaining("copied again")]);
    await expect(append.sync()).rejects.toMatchObject({ code: "LOG_LOST" });
  });

  test("with the slot goes on where the primary stopped", async (context) => {
    for (const connection of await failOver(context, { behind: false, keepsSlots: true })) {
      expect([await connection.sync(), await connection.ids()]).toEqual([1, "1 2 3"]);
    }
  });

  test.for([true, false])("that was behind stops until a refresh (slot kept: %s)", async (keepsSlots, context) => {
    const [mirror] = await failOver(context, { behind: true, keepsSlots });
    await expect(mirror.sync()).rejects.toMatchObject({ code: "SOURCE_CHANGED", retryable: false });
    expect(await mirror.ids()).toBe("1 2");
    await mirror.sync({ type: "refresh" });
    expect(await mirror.ids()).toBe("1 3");
  });
});

test("a promoted MariaDB replica stops the connection until a refresh", async ({ onTestFinished }) => {
  const replicating = { settings: { server_id: 2, log_slave_updates: "ON" } };
  const [primary, replica] = await Promise.all([startMariadb(), startMariadb(replicating)]);
  for (const server of [primary, replica]) onTestFinished(server.stop);
  const { host, port, username, password } = primary;
  await replica.query(`CHANGE MASTER TO MASTER_HOST = '${host}', MASTER_PORT = ${port}, MASTER_USER = '${username}',
    MASTER_PASSWORD = '${password}'; START SLAVE`);
  const db = await primary.createDatabase("shop");
  await db.query(
    `${TABLE}; CREATE USER reader IDENTIFIED BY 'secret'; GRANT ALL ON *.* TO reader; CREATE TABLE last (id int)`,
  );
  const mirror = await follow(
    "mysql",
    { configuration: { ...db.configuration, username: "reader", password: "secret" } },
    MIRROR,
  );
  await eventually(() => replica.query("SELECT * FROM shop.last"));
  await replica.query("STOP SLAVE; RESET SLAVE ALL; INSERT INTO shop.t VALUES (2)");
  await expect(mirror.moveTo(replica).sync()).rejects.toMatchObject({ code: "SOURCE_CHANGED", retryable: false });
  await mirror.sync({ type: "refresh" });
  await replica.query("INSERT INTO shop.t VALUES (3)");
  expect([await mirror.sync(), await mirror.ids()]).toEqual([1, "1 2 3"]);
});
