import { PostgresConnection, serverShape } from "@rowtide/postgres";
import { eventually, startGate, startMariadb, startPostgres, startSshd } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { createDestination, createSource } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";
import { mirrorWithin } from "./mirror-within.ts";

const servers = {};
beforeAll(async () => {
  const started = [startPostgres({ tls: true }), startMariadb({ tls: true }), startSshd()];
  [servers.postgres, servers.mysql, servers.sshd] = await Promise.all(started);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

describe.each([
  ["postgres", "disable", "verify-full", "PG_TLS_FAILED"],
  ["mysql", "disabled", "verify_identity", "MYSQL_TLS_FAILED"],
])("%s through a tunnel", (type, off, full, tlsFailed) => {
  const tls = (mode) => ({ mode, ca_certificate: servers[type].ca });

  test.each([off, full])("is copied, streamed and written with TLS %s, and outlasts a cut", async (mode) => {
    const gate = await startGate(servers.sshd.port);
    onTestFinished(gate.close);
    const tunnel_method = { ...servers.sshd.tunnel, tunnel_port: gate.port };
    const settings = { host: "localhost", ssl_mode: tls(mode), tunnel_method };
    const { db, connection, isEqual } = await mirrorWithin(type, servers[type], settings);
    // Larger than SSH's window, in both directions.
    await db.query("INSERT INTO t VALUES (3, repeat('xyz', 1500000))");
    const run = startStreaming(connection);
    await run.caughtUp();
    await db.query("UPDATE t SET v = concat(v, '!'); DELETE FROM t WHERE id = 1");
    await run.until(isEqual);

    expect(gate.cut()).toBeGreaterThan(0);
    await run.ended;
    expect(run.error).toMatchObject({ code: "SSH_TUNNEL_LOST", retryable: true });
    await db.query("INSERT INTO t VALUES (4, 'while it was down')");
    await connection.sync();
    await isEqual();
  });

  test("has the database's own name verified, and checks that say what is wrong", async () => {
    const { configuration } = await servers[type].createDatabase();
    const failures = async (host, tunnel) => {
      const settings = {
        ...configuration,
        host,
        ssl_mode: tls(full),
        tunnel_method: { ...servers.sshd.tunnel, ...tunnel },
      };
      const ends = [createSource(type, settings), createDestination({ type, configuration: settings })];
      const findings = await Promise.all(ends.map((end) => end.check({})));
      return findings.flat().filter(({ status }) => status === "failed");
    };
    expect(await failures("localhost", { tunnel_host: "127.0.0.1" })).toEqual([]);
    const misnamed = { code: tlsFailed };
    expect(await failures("127.0.0.1", { tunnel_host: "localhost" })).toMatchObject([misnamed, misnamed]);
    const unknown = { code: "SSH_HOST_KEY_UNKNOWN", accept: { value: servers.sshd.fingerprint } };
    expect(await failures("localhost", { tunnel_host_key: "" })).toMatchObject([unknown, unknown]);
  });
});

test("a PostgreSQL statement is cancelled through the tunnel too", async () => {
  const db = await servers.postgres.createDatabase();
  const gate = await startGate(servers.sshd.port);
  onTestFinished(gate.close);
  const tunnel_method = { ...servers.sshd.tunnel, tunnel_port: gate.port };
  const job = new AbortController();
  const connection = await PostgresConnection.open(
    z.object(serverShape).parse({ ...db.configuration, tunnel_method }),
    job,
  );
  const sleeping = connection.run("SELECT pg_sleep(600)").catch((error) => error.message);
  const sleepers = async () => (await db.query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).length;
  await eventually(async () => (await sleepers()) === 1);
  const held = gate.holdAt((_, sender) => sender === "client");
  job.abort(new Error("cancelled"));
  expect(await sleeping).toBe("cancelled");
  await held;
  expect(await sleepers()).toBe(1);
  gate.release();
  await eventually(async () => (await sleepers()) === 0);
});
