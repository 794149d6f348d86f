import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { judge, ODD_POSTGRES } from "./judge.ts";
import { PRINTING } from "./landed.ts";
import { EXTENSIONS, OWN_TYPES, postgresCases } from "./postgres-cases.ts";
import { postgresSource } from "./postgres-source.ts";

process.env.TZ = "Pacific/Chatham";

const postgres = await startPostgres({ settings: ODD_POSTGRES });
afterAll(() => postgres.stop());
const database = await postgres.createDatabase();
await database.query(PRINTING);
await database.query(OWN_TYPES);
const [{ server_version: version }] = await database.query("SHOW server_version");
const offered = (await database.query("SELECT name FROM pg_available_extensions")).map(({ name }) => name);
const extensions = Object.keys(EXTENSIONS).filter((name) => offered.includes(name));
for (const name of Object.keys(EXTENSIONS)) {
  if (extensions.includes(name)) await database.query(`CREATE EXTENSION ${name}`);
  else test.skip(`the types of ${name}, which this server lacks`);
}

const cases = postgresCases(Number.parseInt(version, 10), extensions);
const { sheets, places, calls } = judge({ ...postgresSource(database), cases, postgres });

test("every type in the server's catalog has a case, and so has its array", async () => {
  const untried = await database.query(`
    SELECT format_type(t.oid, NULL) AS type FROM pg_type t LEFT JOIN pg_type element ON element.typarray = t.oid
    WHERE t.typnamespace = 'pg_catalog'::regnamespace AND coalesce(element.typtype, t.typtype) NOT IN ('c', 'p')
      AND t.oid NOT IN (SELECT atttypid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                        WHERE relnamespace = 'public'::regnamespace AND attname ~ '^c\\d')`);
  expect(untried).toEqual([]);
});

test("a PostgreSQL destination keeps built-in types as declared, and gets them in binary as well as in text", async () => {
  const rows = await places.postgres.query(`SELECT attrelid::regclass || '.' || attname AS name,
    format_type(atttypid, atttypmod) AS type FROM pg_attribute WHERE attname ~ '^c[0-9]'`);
  const declared = sheets.flatMap(({ name, cases }) =>
    cases.map(({ type, stored }, column) => [`${name}.c${column}`, stored ?? type.replace(/(\[])+/, "[]")]),
  );
  expect(Object.fromEntries(rows.map(({ name, type }) => [name, type]))).toMatchObject(Object.fromEntries(declared));
  expect([...calls.postgres[0]]).toEqual(expect.arrayContaining(["writeStaged", "writeStagedBinary"]));
});
