import { execFile } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import {
  BUILT_COMMAND,
  CHECKOUT,
  makeSshKey,
  startGate,
  startMariadb,
  startPostgres,
  startSshd,
  temporaryFolder,
} from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createSource } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";
import { mirrorWithin } from "./mirror-within.ts";

const PASSWORD = " pass wörd ";
const servers = {};
beforeAll(async () => {
  const started = [startPostgres({ tls: true }), startMariadb({ tls: true }), startSshd({ password: PASSWORD })];
  [servers.postgres, servers.mysql, servers.sshd] = await Promise.all(started);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const byPassword = (tunnel_user_password) => ({
  ...servers.sshd.tunnel,
  tunnel_method: "SSH_PASSWORD_AUTH",
  tunnel_user_password,
});

describe.concurrent.for(["postgres", "mysql"])("%s through a tunnel", (type) => {
  test("signs in by password, and notices when the tunnel falls silent", async (context) => {
    const gate = await startGate(servers.sshd.port);
    context.onTestFinished(gate.close);
    const tunnel_method = { ...byPassword(PASSWORD), tunnel_port: gate.port };
    const { db, connection, isEqual } = await mirrorWithin(type, servers[type], { tunnel_method });
    const run = startStreaming(connection, context);
    await run.caughtUp();
    gate.silence();
    await db.query("INSERT INTO t VALUES (3, 'unheard')");
    await run.ended;
    expect(run.error).toMatchObject({
      // The tunnel and the database's session each watch for silence, and either may be first.
      code: expect.stringMatching(/^(SSH_TUNNEL|CONNECTION)_LOST$/),
      retryable: true,
      message: expect.stringMatching(/has fallen silent|stopped answering/),
    });
    gate.cut("silent");
    await connection.sync();
    await isEqual();
  });

  test("stops at a server that comes back with another key, until that is accepted", async (context) => {
    const first = await startSshd();
    context.onTestFinished(first.stop);
    const { db, copy, connection } = await mirrorWithin(type, servers[type], { tunnel_method: first.tunnel });
    const run = startStreaming(connection, context);
    await run.caughtUp();
    await first.stop();
    await run.ended;
    expect(run.error).toMatchObject({ code: "SSH_TUNNEL_LOST", retryable: true });
    await expect(connection.sync()).rejects.toMatchObject({ code: "SSH_UNREACHABLE", retryable: true });

    const second = await startSshd({ ...first, hostKeys: [makeSshKey()] });
    context.onTestFinished(second.stop);
    await db.query("INSERT INTO t VALUES (3, 'kept back')");
    const error = await connection.sync().catch((error) => error);
    expect(error).toMatchObject({ code: "SSH_HOST_KEY_CHANGED", retryable: false });
    expect(second.log()).not.toContain("publickey");
    expect(await copy.query("SELECT id FROM t")).toHaveLength(2);
    const tunnel_method = { ...first.tunnel, tunnel_host_key: error.accept.value };
    expect(await createSource(type, { ...db.configuration, tunnel_method }).discover()).toMatchObject([{ name: "t" }]);
  });
});

test.concurrent("a wrong password is tried once, and an SSH server that says nothing is given up", async (context) => {
  const { configuration } = await servers.postgres.createDatabase();
  const discover = (tunnel_method) => createSource("postgres", { ...configuration, tunnel_method }).discover();
  await expect(discover(byPassword("wrong"))).rejects.toMatchObject({ code: "SSH_SIGN_IN_FAILED", retryable: false });
  const gate = await startGate(servers.sshd.port);
  context.onTestFinished(gate.close);
  gate.silence(true);
  const unanswered = discover({ ...servers.sshd.tunnel, tunnel_port: gate.port });
  await expect(unanswered).rejects.toMatchObject({ code: "SSH_UNREACHABLE", retryable: true });
  expect(servers.sshd.log().match(/Failed password/g)).toHaveLength(1);
});

test.concurrent("the built library tunnels, ends by itself, and reads its SSH client only for a tunnel", async () => {
  const dist = join(CHECKOUT, "dist");
  const sshClient = readdirSync(dist).filter(
    (name) => name.endsWith(".js") && readFileSync(join(dist, name), "utf8").includes("ssh-userauth"),
  );
  expect(sshClient).toHaveLength(1);
  const db = await servers.postgres.createDatabase();
  await db.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  const filesRead = async (tunnel_method) => {
    const cwd = temporaryFolder();
    const source = { sourceType: "postgres", ...db.configuration, tunnel_method };
    const args = [source, { destinationType: "local-json", destination_path: "out" }, { stateFile: "sync.state" }];
    writeFileSync(
      join(cwd, "main.mjs"),
      `import { sync } from "${dist}/index.js"; await sync(...${JSON.stringify(args)});`,
    );
    const env = { NODE_DEBUG: "esm" };
    const { stderr } = await promisify(execFile)(process.execPath, ["main.mjs"], { cwd, env, maxBuffer: 2 ** 26 });
    expect(readFileSync(join(cwd, "out/_airbyte_raw_t.jsonl"), "utf8")).toContain('"id":1');
    return stderr;
  };
  expect(await filesRead(undefined)).not.toContain(sshClient[0]);
  expect(await filesRead(servers.sshd.tunnel)).toContain(sshClient[0]);
});

test.concurrent("rowtide run shows the fingerprint, and syncs once the file has it", async () => {
  const db = await servers.mysql.createDatabase();
  await db.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  const cwd = temporaryFolder();
  const run = (tunnel_host_key) => {
    const tunnel_method = { ...servers.sshd.tunnel, ssh_key: `\${SSH_KEY}`, tunnel_host_key };
    const file = {
      sources: { shop: { sourceType: "mysql", ...db.configuration, tunnel_method } },
      destinations: { files: { destinationType: "local-json", destination_path: "out" } },
      connections: { all: { source: "shop", destination: "files" } },
    };
    writeFileSync(join(cwd, "rowtide.yaml"), JSON.stringify(file));
    const command = [BUILT_COMMAND, "run", "rowtide.yaml"];
    return promisify(execFile)(process.execPath, command, { cwd, env: { SSH_KEY: servers.sshd.tunnel.ssh_key } });
  };
  await expect(run("")).rejects.toMatchObject({ stderr: expect.stringContaining(servers.sshd.fingerprint) });
  await run(servers.sshd.fingerprint);
  expect(readFileSync(join(cwd, "out/_airbyte_raw_t.jsonl"), "utf8")).toContain('"id":1');
});
