import { startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { judge, ODD_POSTGRES } from "./judge.ts";
import { mysqlCases } from "./mysql-cases.ts";
import type { Sheet, SourceDialect } from "./sheets.ts";

process.env.TZ = "America/New_York";

/** None of these may show in the result. */
const ODD_MYSQL = {
  default_time_zone: "+05:30",
  sql_mode: "ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES",
  character_set_server: "latin1",
  lc_time_names: "de_DE",
  max_allowed_packet: "64M",
};

const [server, postgres] = await Promise.all([
  startMariadb({ settings: ODD_MYSQL }),
  startPostgres({ settings: ODD_POSTGRES }),
]);
afterAll(() => Promise.all([server.stop(), postgres.stop()]));
const database = await server.createDatabase();
await database.query(`SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00', explicit_defaults_for_timestamp = ON;
  CREATE USER reader IDENTIFIED BY 'secret';
  GRANT SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader`);
const [{ version }] = await database.query("SELECT VERSION() AS version");
const mariadb = version.includes("MariaDB");
const charsets = await database.query(`SELECT CHARACTER_SET_NAME AS name, MAXLEN AS size
  FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME <> 'binary' ORDER BY 1`);

/** The catalog's name for a type, or null if the server has no such type. */
async function typeNamed(spelling: string): Promise<string | null> {
  const probe = `CREATE TEMPORARY TABLE probe (v ${spelling}); SHOW COLUMNS FROM probe`;
  const [column] = await database.query(probe).catch(() => []);
  if (column) await database.query("DROP TEMPORARY TABLE probe");
  return column ? /^\w+/.exec(column.Type)[0] : null;
}

const dialect: SourceDialect = {
  markType: "enum('old', 'new')",
  logWholeRows: () => "",
  insert: (rest) => `INSERT IGNORE INTO ${rest}`,
  copyDown: (table, columns, distance) =>
    `UPDATE ${table} t JOIN ${table} s ON t.id = s.id + ${distance} SET ${columns.map((name) => `t.${name} = s.${name}`)}`,
};

async function select({ name, cases, label }: Sheet) {
  const cells = cases.map(({ form, select = "v" }, column) => {
    const value = select.replace(/\bv\b/, `c${column}`);
    // As a string, which the driver leaves alone.
    return `${form === "bytes" ? "HEX" : "CONCAT"}(${value}) AS c${column}`;
  });
  const rows = await database.query(`SELECT id, ${label}, ${cells} FROM ${name}`);
  const toCell = (text) => (text === null ? null : { text });
  return rows.map((row) => ({
    ...row,
    cells: cases.map((_, column) => toCell(row[`c${column}`])),
  }));
}

const hasVectors = (await typeNamed("vector(3)")) !== null;
if (!hasVectors) test.skip("vectors, which this server lacks");
const cases = mysqlCases({ mariadb, charsets, hasVectors });
const credentials = { username: "reader", password: "secret" };
judge({ type: "mysql", database, credentials, dialect, cases, postgres, select });

// The server has no list of its types, but each is one of its keywords or plugins.
test("every type that the server knows has a case", async () => {
  const words = await database.query(`SELECT WORD AS word FROM information_schema.KEYWORDS
    UNION SELECT PLUGIN_NAME FROM information_schema.PLUGINS WHERE PLUGIN_TYPE = 'DATA TYPE'`);
  const known = new Set<string>();
  for (const { word } of words.filter(({ word }) => /^\w+$/.test(word))) {
    for (const suffix of ["", "(1)", "('a')"]) known.add(await typeNamed(word + suffix));
  }
  const tried = await database.query(`SELECT DISTINCT DATA_TYPE AS type FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND COLUMN_NAME LIKE 'c%'`);
  expect(known.size).toBeGreaterThan(25);
  expect([...known].filter((type) => type && !tried.some((row) => row.type === type))).toEqual([]);
});
