import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DESTINATION_TYPES, newDestination } from "../destinations.ts";
import { connect, createSource } from "../pipeline.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, price decimal(6,2), mood %s, old date)";
const SCHEMAS = {
  postgres: `CREATE TYPE mood AS ENUM ('glad'); ${CARS.replace("%s", "mood[]")}`,
  mysql: `CREATE TABLE makers (id int PRIMARY KEY); ${CARS.replace("%s", "enum('glad')")};
    ALTER TABLE cars DEFAULT CHARSET utf8mb4, MODIFY mood enum('glad') CHARSET utf8mb4,
      ADD CONSTRAINT made_by FOREIGN KEY (id) REFERENCES makers (id) ON DELETE CASCADE;
    INSERT INTO makers VALUES (1), (2)`,
};

/** Fields that differ from run to run. Each keeps its form, with its numbers and ids blanked. */
const VARYING = [
  "system",
  "lsn",
  "oid",
  "file",
  "changedBy",
  "membership",
  "offset",
  "stamp",
  "server",
  "database",
  "keyIndex",
];
const TIMES_AND_SIZES = ["emittedAt", "extracted_at", "writer", "length"];

function normalise(value, field = "") {
  if (Array.isArray(value)) return value.map((item) => normalise(item, field));
  if (value === null) return null;
  if (typeof value === "object") {
    const entries = Object.entries(value).filter(([name]) => name !== "estimatedRows");
    return Object.fromEntries(entries.map(([name, item]) => [name.replace(/^\d+$/, "<oid>"), normalise(item, name)]));
  }
  if (field === "host") return "<host>";
  // The oids of users' types start at 16384, and a decimal's modifier lies above 65536.
  const isUsersType = field === "type" && value >= 16384 && value < 65536;
  if (!isUsersType && ![...VARYING, ...TIMES_AND_SIZES].includes(field)) return value;
  return typeof value === "string" ? value.replace(/\b[0-9A-F]+(\.\d+)?\b/gi, "#") : "<number>";
}

function storedInFolder({ folder }) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
  const files = Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(folder, path), "utf8")]));
  const { checkpoint, ...state } = JSON.parse(files[".rowtide/connection/state.json"]);
  const lines = files["_airbyte_raw_cars.jsonl"].split("\n");
  const line = Object.entries(JSON.parse(lines[0])).map(([name, value]) =>
    typeof value === "object" ? `${name}: ${Object.keys(value)}` : name,
  );
  return { checkpoint, state: { ...files, ".rowtide/connection/state.json": state, "_airbyte_raw_cars.jsonl": line } };
}

async function storedInDatabase({ query }) {
  const entries = await query("SELECT entry, value FROM _rowtide_checkpoints WHERE connection_id = 'connection'");
  const columns = await query(`SELECT concat_ws(' ', table_name, column_name, data_type) AS line
    FROM information_schema.columns WHERE table_schema = current_schema() ORDER BY table_name, ordinal_position`);
  const constraints = await query(`SELECT constraint_name AS name FROM information_schema.table_constraints
    WHERE table_schema = current_schema() AND constraint_type = 'PRIMARY KEY' ORDER BY 1`);
  return {
    checkpoint: Object.fromEntries(entries.map(({ entry, value }) => [entry, JSON.parse(value)])),
    state: {
      columns: columns.map(({ line }) => line),
      keys: constraints.map(({ name }) => name),
      connections: await query(`SELECT connection_id, format, epoch::int AS epoch, extracted_at::text AS extracted_at,
        writer FROM _rowtide_connections`),
      tables: await query("SELECT * FROM _rowtide_tables"),
    },
  };
}

// Users keep these across releases. Before updating a snapshot, make sure that what it showed still opens: raise the
// format's version, and read or migrate the old one.
test.each(["postgres", "mysql"])("what a connection from %s stores keeps its format", async (type) => {
  const db = await servers[type].createDatabase("shop");
  await db.query(`${SCHEMAS[type]}; INSERT INTO cars (id) VALUES (1)`);
  const routes = [];
  for (const [index, destination] of DESTINATION_TYPES.entries()) {
    const place = await newDestination(destination, servers.postgres);
    const connection = await connect(createSource(type, db.configuration, "source"), place, [{ name: "cars" }]);
    connection.reader = { connectionId: "connection", ordinal: index + 1 };
    await connection.sync({ id: "first job" });
    routes.push({ place, connection });
  }
  await db.query("ALTER TABLE cars DROP old");
  await db.query("INSERT INTO cars (id) VALUES (2)");

  const stored = {};
  for (const { place, connection } of routes) {
    await connection.sync({ id: "second job" });
    const { checkpoint, state } = place.query ? await storedInDatabase(place) : storedInFolder(place);
    // The two databases store the same checkpoint but for the schema's name, so one of them is enough to show it.
    const shown = place.type === "duckdb" ? Object.keys(checkpoint).sort() : checkpoint;
    const { slot, publication } = await connection.source.logStatus(connection.reader);
    stored[place.type] = normalise({ ...state, checkpoint: shown, ...(slot && { slot, publication }) });
  }
  expect(stored).toMatchSnapshot();
});
