// None of these services is run. Each server here only bears the mark by which the service is known.
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { findProgram } from "@rowtide/programs";
import { type DatabaseServer, startMariadb, startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createSource } from "../pipeline.ts";

async function unmet(type, configuration) {
  const findings = await createSource(type, configuration).check({ longestPauseSeconds: 86_400 });
  return Object.fromEntries(
    findings.filter(({ status }) => status !== "passed").map((finding) => [finding.code, finding]),
  );
}

describe("PostgreSQL", () => {
  let server: DatabaseServer;
  let configuration: object;

  beforeAll(async () => {
    server = await startPostgres({ settings: { wal_level: "replica", max_replication_slots: 0 } });
    const db = await server.createDatabase();
    await db.query(`CREATE ROLE reader LOGIN PASSWORD 'secret' IN ROLE pg_read_all_data;
      CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
      CREATE SCHEMA auth; CREATE TABLE auth.users (id int PRIMARY KEY)`);
    configuration = { ...db.configuration, username: "reader", password: "secret" };
  });
  afterAll(() => server.stop());

  async function adviceWith(...roles) {
    await server.query(roles.map((role) => `CREATE ROLE ${role};`).join(""));
    onTestFinished(async () => void (await server.query(`DROP ROLE ${roles}`)));
    const advice = await unmet("postgres", configuration);
    expect(Object.keys(advice)).toEqual(
      expect.arrayContaining(["PG_NO_FREE_SLOT", "PG_WAL_MAY_FILL_DISK", "PG_ROW_SECURITY"]),
    );
    expect(JSON.stringify(advice)).not.toMatch(/ALTER SYSTEM|a superuser/);
    return advice;
  }

  test("on RDS names the parameter group, and the role that mends replication", async () => {
    const advice = await adviceWith("rds_superuser", "rds_replication");
    expect(advice.PG_WAL_LEVEL.hint).toMatch(/rds.logical_replication to 1 .*parameter group.*reboot/);
    await server.query(advice.PG_REPLICATION_ROLE.sql);
    expect(await unmet("postgres", configuration)).not.toHaveProperty("PG_REPLICATION_ROLE");
  });

  test("on Cloud SQL names the flags", async () => {
    const advice = await adviceWith("cloudsqlsuperuser");
    expect(advice.PG_WAL_LEVEL.hint).toContain("flag cloudsql.logical_decoding to on");
    expect(advice.PG_REPLICATION_ROLE.hint).toContain("cloudsqlsuperuser");
  });

  test("on Supabase names its command, and its own schemas", async () => {
    const advice = await adviceWith("supabase_admin");
    expect(advice.PG_NO_FREE_SLOT.hint).toContain("postgres-config update --config max_replication_slots=10");
    expect(advice.PG_REPLICATION_ROLE.hint).toContain("as postgres");
    expect(advice.PG_SERVICE_SCHEMAS.message).toContain("auth.users");
    expect(await unmet("postgres", { ...configuration, schemas: ["public"] })).not.toHaveProperty("PG_SERVICE_SCHEMAS");
  });

  test("elsewhere gives statements that run", async () => {
    const advice = await unmet("postgres", configuration);
    const mended = ["PG_WAL_MAY_FILL_DISK", "PG_REPLICATION_ROLE", "PG_ROW_SECURITY"];
    for (const code of mended) for (const statement of advice[code].sql.split("\n")) await server.query(statement);
    await server.restart();
    expect(Object.keys(await unmet("postgres", configuration)).filter((code) => mended.includes(code))).toEqual([]);
  });
});

describe("MySQL", () => {
  async function start(settings) {
    const server = await startMariadb({ settings: { binlog_format: "MIXED", ...settings } });
    onTestFinished(server.stop);
    const db = await server.createDatabase();
    await db.query(`CREATE TABLE t (id int PRIMARY KEY); CREATE USER reader IDENTIFIED BY 'secret';
      GRANT SELECT ON ${db.name}.* TO reader; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader`);
    const advice = async () => {
      const found = await unmet("mysql", { ...db.configuration, username: "reader", password: "secret" });
      expect(JSON.stringify(found)).not.toMatch(/SET GLOBAL|SET PERSIST|option file/);
      return found;
    };
    return { server, advice };
  }

  test("on RDS names the parameter group and backups, and reads the retention where RDS keeps it", async () => {
    const basedir = join(temporaryFolder(), "rdsdbbin");
    mkdirSync(basedir);
    symlinkSync(join(dirname(findProgram("mariadbd")), "../share"), join(basedir, "share"));
    const { server, advice } = await start({ basedir, expire_logs_days: 30 });
    await server.query(`CREATE TABLE rds_configuration (name text, value text);
      INSERT INTO rds_configuration VALUES ('binlog retention hours', NULL);
      CREATE PROCEDURE rds_set_configuration(n text, v int) UPDATE rds_configuration SET value = v WHERE name = n`);
    expect((await advice()).MYSQL_BINLOG_FORMAT.hint).toContain("binlog_format to ROW in a DB parameter group");
    for (const step of [/^GRANT SELECT ON mysql.rds_configuration/, /^CALL .*'binlog retention hours', 168/]) {
      const { sql } = (await advice()).MYSQL_BINLOG_RETENTION;
      expect(sql).toMatch(step);
      await server.query(sql);
    }
    expect(await advice()).not.toHaveProperty("MYSQL_BINLOG_RETENTION");
    await server.restart({ skip_log_bin: "" });
    expect((await advice()).MYSQL_LOG_BIN.hint).toContain("automated backups");
  });

  test("on Cloud SQL names the flags and point-in-time recovery", async () => {
    const { server, advice } = await start({ version: "10.11.0-MariaDB-google" });
    expect(await advice()).toMatchObject({
      MYSQL_BINLOG_FORMAT: { hint: expect.stringContaining("flag binlog_format") },
      MYSQL_BINLOG_RETENTION: { hint: expect.stringContaining("point-in-time recovery") },
    });
    await server.restart({ skip_log_bin: "" });
    expect((await advice()).MYSQL_LOG_BIN.hint).toContain("point-in-time recovery");
  });
});
