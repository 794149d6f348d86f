import { describe } from "vitest";
import { testSource } from "../sources/source-conformance.ts";
import { emulatedDatabase, emulatedDriver } from "./emulation.ts";
import { servers, sourceOf } from "./setting.ts";

// The cases are in PostgreSQL's SQL, so they are always emulated.
describe("the db2 source", () => {
  testSource({
    postgres: () => servers.postgres,
    logColumns: ["_ab_cdc_commit_lsn"],
    async setUp(sql) {
      const db = await emulatedDatabase(servers.postgres);
      await db.query(sql);
      for (const { tablename } of await db.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")) {
        await db.query(`CALL "ASNCDC".addtable('public', '${tablename}')`);
      }
      return { db, source: sourceOf(emulatedDriver, db.configuration) };
    },
  });
});
