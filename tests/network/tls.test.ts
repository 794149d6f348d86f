import { execFile } from "node:child_process";
import { createPrivateKey } from "node:crypto";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ensurePostgres } from "@rowtide/programs";
import {
  type DatabaseServer,
  eventually,
  issueCertificate,
  startGate,
  startMariadb,
  startPostgres,
  temporaryFolder,
  writeCertificates,
} from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createDestination, createSource } from "../pipeline.ts";
import { mirrorWithin } from "./mirror-within.ts";

const elsewhere = temporaryFolder();
const otherCa = writeCertificates(elsewhere);
const asSettings = ({ certificate, key }) => ({ client_certificate: certificate, client_key: key });

/** How a check's first line says that it got in, or the code of its failure. */
async function outcome(type, configuration) {
  const [first] = await createSource(type, { ...configuration, replication_method: { method: "Standard" } }).check({});
  return first.status === "failed" ? first.code : /over TLS/.test(first.message) ? "tls" : "plain";
}

/** What both kinds of server have in common, for a user who must show a certificate. */
function clientCertificateTests(type, code, [required, full], setUp) {
  test("a client certificate, however pasted and with a locked key, serves the log and the destination", async () => {
    const { server, user } = setUp();
    const { certificate, key } = issueCertificate(server.folder, "client", user.username);
    const locked = createPrivateKey(key).export({
      format: "pem",
      type: "pkcs8",
      cipher: "aes-256-cbc",
      passphrase: "p",
    });
    const ssl_mode = {
      ...{ mode: full, ca_certificate: `${otherCa}${server.ca}`.replaceAll("\n", "\\n") },
      ...{ client_certificate: certificate.replaceAll("\n", "\r\n  "), client_key: locked.replaceAll("\n", " ") },
      client_key_password: "p",
    };
    const { db, connection, isEqual } = await mirrorWithin(type, server, { ...user, host: "localhost", ssl_mode });
    await connection.sync();
    await db.query("UPDATE t SET v = 'changed'");
    await connection.sync();
    await isEqual();
  });

  test("a certificate that is missing, foreign or unreadable is named", async () => {
    const { server, user, configuration, refusal } = setUp();
    const own = asSettings(issueCertificate(server.folder, "client", user.username));
    const foreign = asSettings(issueCertificate(elsewhere, "client", user.username));
    const check = async (tls) =>
      (
        await createDestination({
          type,
          configuration: { ...configuration, ...user, ssl_mode: { mode: required, ...tls } },
        }).check()
      )[0];
    expect((await check(own)).status).toBe("passed");
    expect(await check({})).toMatchObject({ code: refusal, hint: expect.stringContaining("client certificate") });
    // The server hangs up with its alert, and may be quicker.
    expect([code, "CONNECTION_LOST"]).toContain((await check(foreign)).code);
    for (const [tls, said] of [
      [{ ca_certificate: "/etc/ssl/ca.pem" }, "ca_certificate is not"],
      [{ client_certificate: own.client_certificate }, "needed together"],
      [{ ...own, client_key: own.client_certificate }, "client_key is not"],
      [{ ...own, client_key: foreign.client_key }, "does not belong"],
    ]) {
      expect(await check(tls)).toMatchObject({ code, message: expect.stringContaining(said) });
    }
  });

  test("a handshake that the network cuts is retried, and not taken as leave to go without TLS", async () => {
    const { server, configuration } = setUp();
    const gate = await startGate(server.port);
    onTestFinished(gate.close);
    void gate
      .holdAt((bytes, sender) => sender === "server" && bytes[0] === 0x16 && bytes[1] === 3)
      .then(() => gate.cut());
    expect(await outcome(type, { ...configuration, port: gate.port })).toBe("CONNECTION_LOST");
  });
}

describe("PostgreSQL", () => {
  const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
  let server: DatabaseServer;
  let configuration: object;
  let psql: string;

  async function reload(change) {
    const loaded = async () => (await server.query("SELECT pg_conf_load_time()::text AS at"))[0].at;
    const before = await loaded();
    change();
    await server.query("SELECT pg_reload_conf()");
    await eventually(async () => (await loaded()) !== before);
  }

  beforeAll(async () => {
    server = await startPostgres({ tls: true });
    ({ configuration } = await server.createDatabase("shop"));
    psql = join((await ensurePostgres()).bin, "psql");
    await server.query("CREATE ROLE either LOGIN; CREATE ROLE secure LOGIN; CREATE ROLE plain LOGIN");
    await server.query("CREATE ROLE certified LOGIN SUPERUSER");
    const rules = ["host all either all trust", "hostssl all secure all trust", "hostnossl all plain all trust"];
    rules.push("hostssl all certified all cert", "host all postgres all scram-sha-256");
    await reload(() => writeFileSync(join(server.folder, "pg_hba.conf"), rules.join("\n")));
  });
  afterAll(() => server.stop());

  /** Tries each mode with Rowtide and with libpq itself, and gives what both did. */
  async function likeLibpq(username, host, authority, modes = MODES) {
    const roots = {
      none: join(elsewhere, "absent"),
      right: join(server.folder, "ca.crt"),
      wrong: join(elsewhere, "ca.crt"),
    };
    const ca_certificate = { right: server.ca, wrong: otherCa }[authority];
    const tried = modes.map(async (mode) => {
      const env = { PGHOST: host, PGPORT: String(server.port), PGUSER: username, PGDATABASE: "shop", HOME: elsewhere };
      const sql = "SELECT CASE WHEN ssl THEN 'tls' ELSE 'plain' END FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
      const theirs = await promisify(execFile)(psql, ["-XAtwc", sql], {
        env: { ...env, PGSSLMODE: mode, PGSSLROOTCERT: roots[authority] },
      }).then(
        ({ stdout }) => stdout.trim(),
        () => "refused",
      );
      const ours = await outcome("postgres", { ...configuration, username, host, ssl_mode: { mode, ca_certificate } });
      expect(ours.replace(/^PG_(TLS_FAILED|ACCESS_DENIED)$/, "refused"), `${mode}, ${authority} CA`).toBe(theirs);
      return theirs;
    });
    return (await Promise.all(tried)).join(" ");
  }

  test("channel binding that is required lets in only a server that has proved itself over TLS", async () => {
    const bound = (mode, channel_binding, user = {}) =>
      outcome("postgres", { ...configuration, ...user, ssl_mode: { mode, channel_binding } });
    expect(await bound("require", "require")).toBe("tls");
    expect(await bound("disable", "require")).toBe("PG_NO_CHANNEL_BINDING");
    expect(await bound("require", "require", { username: "either" })).toBe("PG_NO_CHANNEL_BINDING");
    expect(await bound("disable", "prefer")).toBe("plain");
  });

  test.each([
    ["either", "localhost", "none", "plain plain tls tls refused refused"],
    ["either", "localhost", "right", "plain plain tls tls tls tls"],
    ["either", "127.0.0.1", "right", "plain plain tls tls tls refused"],
    ["either", "localhost", "wrong", "plain plain plain refused refused refused"],
    ["secure", "localhost", "right", "refused tls tls tls tls tls"],
    ["secure", "localhost", "wrong", "refused refused refused refused refused refused"],
    ["plain", "localhost", "right", "plain plain plain refused refused refused"],
  ])("the modes do as libpq's for the user %s at %s, CA: %s", async (username, host, authority, expected) => {
    expect(await likeLibpq(username, host, authority)).toBe(expected);
  });

  const user = { username: "certified", password: undefined };
  const refusal = "PG_ACCESS_DENIED";
  clientCertificateTests("postgres", "PG_TLS_FAILED", ["require", "verify-full"], () => ({
    server,
    user,
    configuration,
    refusal,
  }));

  test("a user whom pg_hba.conf does not admit is given the line that does", async () => {
    await server.query("CREATE ROLE stranger LOGIN SUPERUSER PASSWORD 'secret'");
    const source = createSource("postgres", { ...configuration, username: "stranger", password: "secret" });
    const [{ setting }] = await source.check({});
    await reload(() => appendFileSync(join(server.folder, "pg_hba.conf"), `\n${setting}`));
    expect((await source.check({}))[0]).toMatchObject({ code: "PG_CONNECTED" });
  });

  test("a mode that a CA certificate does not make safe is pointed out", async () => {
    const findings = await createSource("postgres", {
      ...configuration,
      ssl_mode: { ca_certificate: server.ca },
    }).check({});
    expect(findings).toContainEqual(expect.objectContaining({ code: "TLS_NOT_VERIFIED" }));
  });

  test.each([
    ["127.0.0.1", undefined, "tls"],
    ["other", "IP:127.0.0.1", "tls"],
    ["other", "DNS:127.0.0.1", "tls"],
    ["127.0.0.1", "IP:127.0.0.2", "refused"],
  ])("an address is looked for in a certificate for %s (%s) as libpq does", async (commonName, altNames, expected) => {
    await reload(() => issueCertificate(server.folder, "server", commonName, altNames));
    expect(await likeLibpq("either", "127.0.0.1", "right", ["verify-full"])).toBe(expected);
  });

  test("a server without TLS is used only by the modes that allow that", async () => {
    await server.restart({ ssl: "off" });
    expect(await likeLibpq("either", "localhost", "right")).toBe("plain plain plain refused refused refused");
  });
});

describe("MySQL", () => {
  const MODES = ["disabled", "preferred", "required", "verify_ca", "verify_identity"];
  let server: DatabaseServer;
  let configuration: object;

  beforeAll(async () => {
    server = await startMariadb({ tls: true });
    ({ configuration } = await server.createDatabase("shop"));
    await server.query(`CREATE USER certified IDENTIFIED BY 'secret' REQUIRE SUBJECT '/CN=certified';
      CREATE USER secure IDENTIFIED BY 'secret' REQUIRE SSL; GRANT ALL ON *.* TO certified, secure`);
  });
  afterAll(() => server.stop());

  async function outcomes(settings, ca_certificate, modes = MODES) {
    const each = modes.map((mode) =>
      outcome("mysql", { ...configuration, ...settings, ssl_mode: { mode, ca_certificate } }),
    );
    return (await Promise.all(each)).join(" ").replaceAll("MYSQL_TLS_FAILED", "refused");
  }

  test("each mode verifies as much as its name says", async () => {
    const host = "localhost";
    expect(await outcomes({ host }, server.ca)).toBe("plain tls tls tls tls");
    expect(await outcomes({ host: "127.0.0.1" }, server.ca)).toBe("plain tls tls tls refused");
    expect(await outcomes({ host }, otherCa)).toBe("plain tls tls refused refused");
    expect(await outcomes({ host }, undefined)).toBe("plain tls tls refused refused");
    const secure = { host, username: "secure", password: "secret" };
    expect(await outcomes(secure, server.ca)).toBe("MYSQL_WRONG_PASSWORD tls tls tls tls");
  });

  test("a CA certificate with no mode is verified against, and with a lax mode is pointed out", async () => {
    expect([await outcomes({}, server.ca, [undefined]), await outcomes({}, otherCa, [undefined])]).toEqual([
      "tls",
      "refused",
    ]);
    const ssl_mode = { mode: "required", ca_certificate: server.ca };
    const findings = await createDestination({ type: "mysql", configuration: { ...configuration, ssl_mode } }).check();
    expect(findings).toContainEqual(expect.objectContaining({ code: "TLS_NOT_VERIFIED" }));
  });

  const user = { username: "certified", password: "secret" };
  const refusal = "MYSQL_WRONG_PASSWORD";
  clientCertificateTests("mysql", "MYSQL_TLS_FAILED", ["required", "verify_identity"], () => ({
    server,
    user,
    configuration,
    refusal,
  }));

  test("a server without TLS is used only by the modes that allow that", async () => {
    const plain = await startMariadb();
    onTestFinished(plain.stop);
    const { configuration } = await plain.createDatabase();
    const offersTls = (await plain.query("SELECT @@ssl_cert AS file"))[0].file !== null;
    // Oracle's server makes a certificate for itself.
    expect(await outcomes(configuration, server.ca)).toBe(
      offersTls ? "plain tls tls refused refused" : "plain plain refused refused refused",
    );
  });
});
