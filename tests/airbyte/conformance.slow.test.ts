import { startPostgres } from "@rowtide/testkit";
import { afterAll, describe } from "vitest";
import { testSource } from "../sources/source-conformance.ts";
import { newAirbyteSource } from "./places.ts";

const postgres = await startPostgres();
afterAll(() => postgres.stop());

describe("a source with changes and a global state", () => {
  const LOG = `CREATE SCHEMA log; CREATE TABLE log.changes (id serial, name text, data jsonb);
    CREATE FUNCTION log.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF TG_OP = 'DELETE' OR (TG_OP = 'UPDATE' AND OLD.id <> NEW.id) THEN
        INSERT INTO log.changes (name, data) VALUES (TG_TABLE_NAME, jsonb_build_object('id', OLD.id, '_ab_cdc_deleted_at', now()));
      END IF;
      IF TG_OP <> 'DELETE' THEN INSERT INTO log.changes (name, data) VALUES (TG_TABLE_NAME, to_jsonb(NEW)); END IF;
      RETURN NULL; END $$;
    DO $$ DECLARE name text; BEGIN FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
      EXECUTE format('CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON %I FOR EACH ROW EXECUTE FUNCTION log.note()', name);
    END LOOP; END $$`;
  testSource({
    async setUp(sql) {
      const db = await postgres.createDatabase();
      await db.query(`${sql}; ${LOG}`);
      return { db, source: (await newAirbyteSource("triggers", {}, { url: db.url })).source };
    },
    postgres: () => postgres,
    logColumns: [],
    lacks: ["views", "transactions"],
  });
});
