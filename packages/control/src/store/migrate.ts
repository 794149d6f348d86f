import { createHash, randomUUID } from "node:crypto";
import { RowtideError } from "@rowtide/core";
import { MIGRATIONS } from "../generated/migrations.ts";
import { clientConfig, lockKey, storeUnavailable, withSession } from "./session.ts";

const LONGEST_MIGRATION_MS = 600_000;

// The table that Prisma's own tools keep, so that they agree on what has been applied.
const LEDGER = `CREATE TABLE IF NOT EXISTS _prisma_migrations (
  id varchar(36) PRIMARY KEY,
  checksum varchar(64) NOT NULL,
  finished_at timestamptz,
  migration_name varchar(255) NOT NULL,
  logs text,
  rolled_back_at timestamptz,
  started_at timestamptz NOT NULL DEFAULT now(),
  applied_steps_count integer NOT NULL DEFAULT 0
)`;

/** Brings the store up to this release, all or nothing. Processes that start together take turns. */
export async function migrate(databaseUrl: string): Promise<void> {
  try {
    await withSession(clientConfig(databaseUrl, LONGEST_MIGRATION_MS), async (session) => {
      await session.query("SELECT pg_advisory_lock($1)", [lockKey("migrate")]);
      await session.query(`BEGIN; SET LOCAL search_path = public; ${LEDGER}`);
      const { rows } = await session.query<{ name: string }>(
        "SELECT migration_name AS name FROM _prisma_migrations WHERE finished_at IS NOT NULL",
      );
      const applied = rows.map(({ name }) => name);
      refuseUnknown(applied);
      for (const { name, sql } of MIGRATIONS.filter(({ name }) => !applied.includes(name))) {
        await session.query(sql);
        await session.query(
          `INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at, applied_steps_count)
           VALUES ($1, $2, $3, now(), 1)`,
          [randomUUID(), createHash("sha256").update(sql).digest("hex"), name],
        );
      }
      await session.query("COMMIT");
    });
  } catch (cause) {
    throw cause instanceof RowtideError ? cause : storeUnavailable("Preparing Rowtide's own database", cause);
  }
}

function refuseUnknown(applied: readonly string[]): void {
  const unknown = applied.find((name) => !MIGRATIONS.some((migration) => migration.name === name));
  if (!unknown) return;
  throw new RowtideError("STORE_TOO_NEW", `The database has the migration ${unknown}, which this release lacks.`, {
    hint: "A newer Rowtide, or another program, has used it. Upgrade Rowtide, or give it a database of its own.",
  });
}
