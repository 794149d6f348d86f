import { randomUUID } from "node:crypto";
import { serverShape } from "@rowtide/postgres";
import { inputTableName, ViewsDatabase } from "@rowtide/views";
import { z } from "zod";
import { connect, createSource, MIRROR } from "../pipeline.ts";

/** A views database whose owner is no superuser, with no platform around it. */
export async function keptViews(server) {
  const database = await server.createDatabase();
  const username = `keeper_${database.name}`;
  await database.query(`CREATE ROLE ${username} LOGIN CREATEROLE REPLICATION PASSWORD 'secret';
    ALTER DATABASE ${database.name} OWNER TO ${username}`);
  const views = new ViewsDatabase(
    z.object(serverShape).parse({ ...database.configuration, username, password: "secret" }),
  );
  const layouts = new Map();
  const inputs = new Map();

  return {
    views,
    database,
    /** Feeds all of a source database's tables. Its `sync` is the feed's next run. */
    async feed(from, type = "postgres") {
      const sourceId = randomUUID();
      const source = createSource(type, from.configuration, sourceId);
      const tables = await source.discover();
      for (const table of tables) {
        inputs.set(table.name, { sourceId, namespace: table.namespace, name: table.name, isView: false });
        layouts.set(table.name, table);
      }
      const streams = tables.map((table) => ({
        ...{ name: table.name, namespace: table.namespace, syncMode: MIRROR },
        destinationObjectName: inputTableName(table),
      }));
      const feed = await connect(source, { type: "postgres", configuration: database.configuration }, streams);
      return Object.assign(feed, { sourceId, destination: views.inputDestination(sourceId) });
    },
    /** Its inputs are the tables and earlier views that its SQL mentions. */
    define(name, sql, rest = {}) {
      const read = [...inputs.values()].filter((input) => new RegExp(`\\b${input.name}\\b`).test(sql));
      const definition = { id: randomUUID(), name, sql, inputs: read, ...rest };
      inputs.set(name, { sourceId: definition.id, namespace: "views", name, isView: true });
      return definition;
    },
    layoutsOf: (definition) => definition.inputs.map(({ name }) => layouts.get(name)),
    async status({ id }) {
      return (await views.statuses()).find((status) => status.id === id);
    },
  };
}

/** A query's rows as PostgreSQL prints them, in a fixed order. */
export async function printed(database, query) {
  const rows = await database.query(`SELECT whole::text AS row FROM (${query}) whole`);
  return rows.map(({ row }) => row).sort();
}
