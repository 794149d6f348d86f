import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { isRoot, spawnTethered, type TetheredProcess } from "@rowtide/programs";
import mysql from "mysql2/promise";
import { writeCertificates } from "./certificates.ts";
import {
  type DatabaseServer,
  type DatabaseServerOptions,
  type Row,
  runDatabaseServer,
  type Session,
} from "./database.ts";
import { untilServing } from "./eventually.ts";
import { installedProgram } from "./installed.ts";
import { freePort, LOOPBACK, temporaryFolder } from "./scratch.ts";

const USERNAME = "admin";
const DEFAULTS = { log_bin: "binlog", binlog_format: "ROW", server_id: 1 };

async function run([program, ...args]: readonly string[]): Promise<string> {
  return (await promisify(execFile)(program!, args)).stdout;
}

/**
 * A throwaway MariaDB at stock settings, but for a binlog in ROW format. A setting with an empty value is a bare
 * flag, as in `{ skip_log_bin: "" }`. ROWTIDE_TEST_MYSQLD names another server's command, such as Oracle's mysqld.
 */
export async function startMariadb(options: DatabaseServerOptions = {}): Promise<DatabaseServer> {
  const mysqld = process.env.ROWTIDE_TEST_MYSQLD?.trim().split(/\s+/) ?? [await installedProgram("mariadb")];
  const isMariadb = (await run([...mysqld, "--version"])).includes("MariaDB");
  const folder = temporaryFolder();
  const common = [
    "--no-defaults",
    `--datadir=${folder}/data`,
    `--tmpdir=${folder}`,
    ...(isRoot ? ["--user=root"] : []),
  ];
  await run(
    isMariadb
      ? [await installedProgram("mariadbInstallDb"), ...common, "--skip-test-db", "--skip-name-resolve"]
      : [...mysqld, ...common, "--initialize-insecure"],
  );

  const password = randomUUID();
  writeFileSync(
    join(folder, "init.sql"),
    `SET sql_log_bin = 0;
     CREATE USER IF NOT EXISTS ${USERNAME} IDENTIFIED BY '${password}';
     GRANT ALL ON *.* TO ${USERNAME} WITH GRANT OPTION;\n`,
  );
  const ca = options.tls ? writeCertificates(folder) : undefined;
  const address = { host: LOOPBACK, port: await freePort() };
  const own = {
    bind_address: address.host,
    port: address.port,
    socket: "mysqld.sock",
    init_file: join(folder, "init.sql"),
    ...(ca && { ssl_ca: `${folder}/ca.crt`, ssl_cert: `${folder}/server.crt`, ssl_key: `${folder}/server.key` }),
    ...(!isMariadb && { mysqlx: "OFF" }),
  };
  const config = { ...address, user: USERNAME, password, allowPublicKeyRetrieval: true, ...(ca && { ssl: { ca } }) };
  let server: TetheredProcess;

  return runDatabaseServer(
    {
      ...{ ...address, username: USERNAME, password, ca },
      scheme: "mysql",
      adminDatabase: "mysql",
      quote: (name) => mysql.escapeId(name, true),
      connect: (database, onLost) => connect({ ...config, database }, onLost),
      async start(settings: DatabaseServerOptions["settings"]): Promise<void> {
        const flags = Object.entries({ ...DEFAULTS, ...own, ...settings }).map(
          ([name, value]) => `--${name.replaceAll("_", "-")}${String(value) && `=${value}`}`,
        );
        server = spawnTethered([...mysqld, ...common, ...flags], { orphanSignal: "KILL" });
        await untilServing(server, async () => (await connect(config, () => {})).close());
      },
      async stop(reason: "restart" | "end"): Promise<void> {
        await server.stop(reason === "end" ? "SIGKILL" : "SIGTERM");
        if (reason === "end") rmSync(folder, { recursive: true, force: true });
      },
    },
    options,
  );
}

async function connect(config: mysql.ConnectionOptions, onLost: () => void): Promise<Session> {
  const exact = { dateStrings: true, supportBigNumbers: true, jsonStrings: true, charset: "utf8mb4" };
  const connection = await mysql.createConnection({ ...config, ...exact, multipleStatements: true });
  connection.on("error", onLost);
  return {
    async query(sql: string, params?: readonly unknown[]): Promise<Row[]> {
      const [result, fields] = await connection.query(sql, params && [...params]);
      // For several statements the driver gives a list of results, each with a list of fields or none.
      const several = Array.isArray(fields) && (fields[0] === undefined || Array.isArray(fields[0]));
      const last = several ? (result as unknown[]).at(-1) : result;
      return Array.isArray(last) ? last : [];
    },
    close: () => connection.end(),
  };
}
