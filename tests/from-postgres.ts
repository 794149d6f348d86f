import { startPostgres } from "@rowtide/testkit";
import { afterAll } from "vitest";
import { newDestination } from "./destinations.ts";
import { connect, createSource } from "./pipeline.ts";

/** Each test file that imports this gets a server of its own. */
export const postgres = await startPostgres();
afterAll(() => postgres.stop());

/** A connection from a new database with this SQL to a new destination of this type. */
export async function setUp(type, sql, streams = [], settings = {}) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  const place = await newDestination(type, postgres);
  return { db, place, connection: await connect(createSource("postgres", db.configuration), place, streams, settings) };
}
