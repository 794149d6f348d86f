import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { type DatabaseServer, type Rowtide, startMariadb, startPostgres, startRowtide } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DESTINATION_TYPES, newDestination } from "../destinations.ts";

let postgres: DatabaseServer;
let mariadb: DatabaseServer;
let rowtide: Rowtide;
beforeAll(async () => {
  [postgres, mariadb, rowtide] = await Promise.all([startPostgres(), startMariadb(), startRowtide()]);
});
afterAll(() => Promise.all([postgres, mariadb, rowtide].map((server) => server?.stop())));

function dump(name) {
  if (!process.env.ROWTIDE_SAMPLES) throw new Error(`Set ROWTIDE_SAMPLES to the folder that holds ${name}.sql.gz.`);
  return gunzipSync(readFileSync(join(process.env.ROWTIDE_SAMPLES, `${name}.sql.gz`)));
}

/** Each sample loads itself, lists its tables by its own catalog, and reads them by its own SELECT. */
const SAMPLES = {
  async pagila() {
    const db = await postgres.createDatabase();
    execFileSync("psql", ["-q", "-v", "ON_ERROR_STOP=1", db.url], {
      input: dump("pagila"),
      stdio: ["pipe", "ignore", "pipe"],
    });
    await db.query("SET TimeZone = 'UTC'");
    return {
      db,
      configuration: { sourceType: "postgres", ...db.configuration },
      columns: await db.query(`SELECT table_name AS "table", column_name AS name, data_type AS type
        FROM information_schema.columns JOIN pg_class ON relname = table_name
        WHERE table_schema = 'public' AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY ordinal_position`),
      read: async (table) =>
        (await db.query(`SELECT to_json(whole_row) AS row FROM ${table} whole_row`)).map(({ row }) => row),
      changes: `UPDATE film SET special_features = '{"With \\"quotes\\"",Trailers}', rating = 'NC-17', title = 'Ünï' WHERE film_id < 50;
        UPDATE staff SET picture = '\\x00ff5c0a'; UPDATE payment SET payment_date = '2022-07-09' WHERE payment_id % 100 = 0;
        DELETE FROM payment WHERE payment_id % 7 = 0; INSERT INTO language (name) VALUES ('Tamil');`,
    };
  },
  async sakila() {
    const { host, port, username, password } = mariadb;
    const client = ["--no-defaults", `-h${host}`, `-P${port}`, `-u${username}`, `-p${password}`];
    execFileSync("mariadb", client, { input: dump("sakila") });
    const db = await mariadb.createDatabase();
    await db.query("USE sakila; SET time_zone = '+00:00'");
    const columns = await db.query(`SELECT table_name AS \`table\`, column_name AS name, data_type AS type
      FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
      WHERE table_schema = 'sakila' AND table_type = 'BASE TABLE' ORDER BY ordinal_position`);
    const text = ({ name, type }) => `${isBinary(type) ? `hex(${name})` : `CAST(${name} AS CHAR)`} AS ${name}`;
    return {
      db,
      columns,
      configuration: { sourceType: "mysql", ...db.configuration, database: "sakila" },
      read: (table) => db.query(`SELECT ${columns.filter((column) => column.table === table).map(text)} FROM ${table}`),
      changes: `UPDATE film SET special_features = 'Trailers,Commentaries', rating = 'NC-17', title = 'Ünï', release_year = 2155 WHERE film_id < 50;
        UPDATE staff SET picture = x'00ff5c0a' WHERE staff_id = 2; UPDATE address SET address2 = 'c/o' WHERE address_id < 9;
        DELETE FROM payment WHERE payment_id % 7 = 0; INSERT INTO language (name) VALUES ('Tamil');`,
    };
  },
};

const SHARED_CHANGES = `INSERT INTO category (name) VALUES ('Tab\there'), ('Two\nlines');
  UPDATE rental SET return_date = NULL WHERE rental_id % 9 = 0; UPDATE customer SET email = NULL WHERE customer_id % 5 = 0;
  UPDATE film_category SET category_id = 17 WHERE category_id = 1; DELETE FROM film_actor WHERE actor_id = 3`;

function isBinary(type) {
  return /blob|bytea|geometry/.test(type);
}

/** One spelling for each value. The samples' numbers are all small enough to compare as doubles. */
function spell(value, type, base64) {
  if (value === null || typeof value === "object") return value;
  if (isBinary(type))
    return base64 ? Buffer.from(value, "base64").toString("hex") : value.replace("\\x", "").toLowerCase();
  if (/int|numeric|decimal|year/.test(type)) return Number(value);
  return /time|date/.test(type) ? value.replace("T", " ").replace(/(Z|\+00(:00)?)$/, "") : value;
}

function lines(rows, columns, base64 = false) {
  return rows.map((row) => JSON.stringify(columns.map(({ name, type }) => spell(row[name], type, base64)))).sort();
}

async function landed(place, table, columns, key) {
  if (place.type === "local-json") {
    const latest = new Map((await place.rows(table)).map((row) => [JSON.stringify(key.map((name) => row[name])), row]));
    return lines(
      [...latest.values()].filter((row) => row._ab_cdc_deleted_at === null),
      columns,
      true,
    );
  }
  const fields = columns.map(({ name, type }) =>
    isBinary(type) && place.type === "duckdb" ? `hex(${name}) AS ${name}` : name,
  );
  const rows = await place.query(
    `SELECT to_json(whole_row)::text AS json FROM (SELECT ${fields} FROM ${table}) whole_row`,
  );
  return lines(
    rows.map((row) => JSON.parse(row.json)),
    columns,
  );
}

test.each(Object.keys(SAMPLES))("every value of %s arrives in each destination", { timeout: 600_000 }, async (name) => {
  const sample = await SAMPLES[name]();
  const { sourceId } = await rowtide.api("POST", "/sources", { name, configuration: sample.configuration });
  const streams = await rowtide.api("GET", `/streams?sourceId=${sourceId}`);
  const tables = [...new Set(sample.columns.map((column) => column.table))];
  expect(tables.length).toBeGreaterThanOrEqual(15);

  const routes = [];
  for (const type of DESTINATION_TYPES) {
    const path = { destination_path: `/${name}/${type === "duckdb" ? "out.duckdb" : "out"}` };
    const place = await newDestination(type, postgres, type === "postgres" ? {} : path, join(rowtide.localRoot, name));
    await place.database?.query("SET TimeZone = 'UTC'");
    const configuration = { destinationType: type, ...place.configuration };
    const { destinationId } = await rowtide.api("POST", "/destinations", { name: type, configuration });
    routes.push({ place, ...(await rowtide.api("POST", "/connections", { sourceId, destinationId })) });
  }

  const syncAndCompare = async () => {
    const synced = [];
    for (const { place, connectionId } of routes) {
      const job = await rowtide.sync(connectionId);
      expect(job).toMatchObject({ status: "succeeded" });
      synced.push(job.rowsSynced);
      expect(await place.names()).toEqual(tables.toSorted());
      for (const table of tables) {
        const columns = sample.columns.filter((column) => column.table === table);
        const key = streams.find((stream) => stream.streamName === table).sourceDefinedPrimaryKey.flat();
        const expected = lines(await sample.read(table), columns);
        expect(await landed(place, table, columns, key), `${table} in ${place.type}`).toEqual(expected);
      }
    }
    return synced;
  };

  const copied = await syncAndCompare();
  await sample.db.query(sample.changes + SHARED_CHANGES);
  const changed = await syncAndCompare();
  // The second sync read the log: a new copy would also be equal, but larger.
  expect(new Set(changed).size).toBe(1);
  expect(changed[0]).toBeLessThan(copied[0] / 5);
});
