import { expect } from "vitest";
import { connect, createSource, sorted } from "../pipeline.ts";

/** A table, and a connection that mirrors it into another database of its server. Both ends get `settings`. */
export async function mirrorWithin(type, server, settings) {
  const [db, copy] = [await server.createDatabase(), await server.createDatabase()];
  const text = type === "mysql" ? "longtext" : "text";
  await db.query(`CREATE TABLE t (id int PRIMARY KEY, v ${text}); INSERT INTO t VALUES (1, 'a'), (2, 'b')`);
  const place = { type, configuration: { ...copy.configuration, ...settings } };
  const connection = await connect(createSource(type, { ...db.configuration, ...settings }), place);
  const rows = async ({ query }) => sorted(await query("SELECT id, md5(v) AS v FROM t"), "id", "v");
  const isEqual = async () => expect(await rows(copy)).toEqual(await rows(db));
  return { db, copy, connection, isEqual };
}
