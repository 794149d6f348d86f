// Writes the migration that takes DATABASE_URL's store, which has all earlier ones, to prisma/schema.prisma.
import { mkdirSync, writeFileSync } from "node:fs";
import { schemaDrift } from "./schema-drift.js";

const name = process.argv[2] ?? "";
if (!/^\w+$/.test(name) || !process.env.DATABASE_URL) {
  console.error("Usage: DATABASE_URL=<an up-to-date store> npm run migration -w @rowtide/control -- <name>");
  process.exit(2);
}
const sql = await schemaDrift(process.env.DATABASE_URL);
if (sql === null) {
  console.log("The store matches the schema already.");
} else {
  const stamp = new Date().toISOString().replace(/\D/g, "").slice(0, 14);
  const folder = new URL(`../../../prisma/migrations/${stamp}_${name}/`, import.meta.url);
  mkdirSync(folder);
  writeFileSync(new URL("migration.sql", folder), sql);
  console.log(`Wrote prisma/migrations/${stamp}_${name}/migration.sql`);
}
