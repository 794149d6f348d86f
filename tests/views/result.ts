import { randomUUID } from "node:crypto";
import { serverShape } from "@rowtide/postgres";
import { ViewsDatabase, viewSource } from "@rowtide/views";
import { z } from "zod";

export function shapeOf(columns, key, keyMayBeNull = false) {
  return { columns: Object.entries(columns).map(([name, type]) => ({ name, type })), key, keyMayBeNull };
}

/** A view's source over a result table that the test keeps by hand, under the name `v`. */
export async function handKeptResult(postgres, shape) {
  const db = await postgres.createDatabase();
  const [server, viewId] = [z.object(serverShape).parse(db.configuration), randomUUID()];
  await new ViewsDatabase(server).statuses();
  const source = viewSource(server).create({ name: "v", shape }, viewId);
  const record = (shape, name = "v") => `DELETE FROM rowtide_views.results;
    INSERT INTO rowtide_views.results VALUES ('${viewId}', '${name}', '${JSON.stringify(shape)}')`;
  const creation = (shape, name = "v") => {
    const primary = shape.key.length > 0 && !shape.keyMayBeNull ? [`PRIMARY KEY (${shape.key})`] : [];
    return `CREATE TABLE views.${name} (${[...shape.columns.map(({ name, type }) => `${name} ${type}`), ...primary]});
      ALTER TABLE views.${name} REPLICA IDENTITY FULL; ${record(shape, name)};`;
  };
  return { db, source, record, creation };
}

/** What a compacted topic keeps of its records: each key's last value, unless that is a tombstone. */
export function compacted(records) {
  const latest = new Map(records.map(({ key, value }) => [key, value]));
  return [...latest].flatMap(([key, value]) =>
    value === null ? [] : { key: JSON.parse(key), value: JSON.parse(value) },
  );
}
