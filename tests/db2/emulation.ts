import { readFileSync } from "node:fs";
import pg from "pg";

const SET_UP = readFileSync(new URL("emulation.sql", import.meta.url), "utf8");

/** All in which the connector's SQL differs from what PostgreSQL runs. */
const DIALECT = [
  [/X'(\w*)'/g, "'\\x$1'::bytea"],
  [/CAST\(((?:\w\.)?"(?:[^"]|"")+") AS VARCHAR\(\d+\) FOR BIT DATA\)/g, "db2_bits($1)"],
  [/\b(VARCHAR|CHAR|BLOB)\((?!\d)/g, "db2_$1("],
  [/, (ISO|JIS)\)/g, ", '$1')"],
  [/CURRENT TIMESTAMP/g, "db2_now()"],
  [/CURRENT TIMEZONE/g, "db2_zone()"],
  [/ FOR READ ONLY WITH CS( WAIT FOR OUTCOME)?$/, ""],
  [/^VALUES /, "SELECT "],
  [/^SET CURRENT LOCK TIMEOUT (\d+)$/, "SET lock_timeout = '$1s'"],
];
const SQLCODES = {
  "42P01": -204,
  "3F000": -204,
  42703: -206,
  42501: -551,
  "55P03": -911,
  "28P01": -30082,
  "3D000": -30061,
};

/** As ibm_db does it: even a DECIMAL becomes a double. */
const { BYTEA, INT2, INT4, NUMERIC, FLOAT4, FLOAT8 } = pg.types.builtins;
const types = {
  getTypeParser(type) {
    if (type === BYTEA) return pg.types.getTypeParser(type);
    return [INT2, INT4, NUMERIC, FLOAT4, FLOAT8].includes(type) ? Number : String;
  },
};

function asDb2Error({ message, code }) {
  throw { message, sqlcode: SQLCODES[code] ?? -1, sqlstate: code === "ECONNREFUSED" ? "08001" : code };
}

/** Stands in for ibm_db. The capture agent runs just after each look at its progress, so it is always behind. */
export const emulatedDriver = {
  async open(connectionString) {
    const { HOSTNAME, PORT, DATABASE, UID, PWD } = Object.fromEntries(
      connectionString.split(";").map((part) => part.split("=")),
    );
    const client = new pg.Client({
      host: HOSTNAME,
      port: PORT,
      database: DATABASE,
      user: UID,
      password: PWD,
      ssl: false,
      options: "-c jit=off",
    });
    await client
      .on("error", () => {})
      .connect()
      .catch(asDb2Error);
    const run = (text) => client.query({ text, types, rowMode: "array" }).catch(asDb2Error);
    return {
      async queryResult(sql) {
        const { rows = [] } = await run(DIALECT.reduce((text, [from, to]) => text.replace(from, to), sql));
        if (sql.includes("g.SYNCHTIME")) await run("SELECT agent.run()");
        return [{ fetchN: async (count) => rows.splice(0, count), close: async () => {} }];
      },
      beginTransaction: () => run("BEGIN"),
      rollbackTransaction: () => run("ROLLBACK"),
      close: () => client.end(),
    };
  },
};

/** A new database on a PostgreSQL server, with Db2's catalog and capture tables. */
export async function emulatedDatabase(postgres) {
  const db = await postgres.createDatabase();
  await db.query(SET_UP);
  return db;
}
