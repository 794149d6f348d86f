// Writes src/generated: the Prisma client, and the migrations as a module, so that a bundle needs no files beside it.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const prisma = new URL("../../../prisma/", import.meta.url);
const cli = createRequire(import.meta.url).resolve("prisma/build/index.js");

execFileSync(process.execPath, [cli, "generate", "--no-hints", "--schema", fileURLToPath(`${prisma}schema.prisma`)], {
  stdio: "inherit",
  // Prisma downloads a schema engine that `generate` never runs, unless this names an executable.
  env: { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: "1" },
});

const migrations = readdirSync(new URL("migrations", prisma))
  .filter((name) => /^\d+_/.test(name))
  .sort()
  .map((name) => ({ name, sql: readFileSync(new URL(`migrations/${name}/migration.sql`, prisma), "utf8") }));
writeFileSync(
  new URL("../src/generated/migrations.ts", import.meta.url),
  `export const MIGRATIONS: readonly { name: string; sql: string }[] = ${JSON.stringify(migrations, null, 2)};\n`,
);
