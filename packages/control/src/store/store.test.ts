import { freePort, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { schemaDrift } from "../../scripts/schema-drift.js";
import { MIGRATIONS } from "../generated/migrations.ts";
import { migrate, openPlatform } from "../index.ts";
import { Vault } from "./vault.ts";

const postgres = await startPostgres();
afterAll(() => postgres.stop());

test("the migrations, run by several sessions at once, give exactly what schema.prisma describes", async () => {
  const { url, query } = await postgres.createDatabase();
  await Promise.all([migrate(url), migrate(url), migrate(url), migrate(url)]);
  expect(await query("SELECT migration_name AS name FROM _prisma_migrations ORDER BY 1")).toEqual(
    MIGRATIONS.map(({ name }) => ({ name })),
  );
  expect(await schemaDrift(url)).toBeNull();
  await query("ALTER TABLE job DROP COLUMN crashes");
  expect(await schemaDrift(url)).toContain("crashes");
});

test("a store from a newer release is refused, as is one whose migration was another", async () => {
  const { url, query } = await postgres.createDatabase();
  await migrate(url);
  await query(
    "INSERT INTO _prisma_migrations (id, checksum, migration_name, finished_at) VALUES ('x', 'x', '2999_later', now())",
  );
  await expect(migrate(url)).rejects.toMatchObject({
    code: "STORE_TOO_NEW",
    message: expect.stringContaining("2999_later"),
  });
  await query("DELETE FROM _prisma_migrations WHERE id = 'x'; UPDATE _prisma_migrations SET checksum = 'x'");
  await expect(migrate(url)).rejects.toMatchObject({ code: "STORE_INCOMPATIBLE" });
});

test("a store that cannot be reached is named, without its password", async () => {
  const error = await migrate(`postgresql://me:hidden-word@127.0.0.1:${await freePort()}/db`).catch((error) => error);
  expect(error).toMatchObject({ code: "STORE_UNAVAILABLE", hint: expect.stringContaining("DATABASE_URL") });
  expect(error.message).not.toContain("hidden-word");
});

test("a wrong secret key is refused at the start, and a pasted line end is no other key", async () => {
  const config = { databaseUrl: (await postgres.createDatabase()).url, localRoot: "unused" };
  const first = await Promise.all([1, 2].map(() => openPlatform({ ...config, secretKey: "right" })));
  for (const platform of first) await platform.close();
  await expect(openPlatform({ ...config, secretKey: "wrong" })).rejects.toMatchObject({ code: "WRONG_SECRET_KEY" });
  await (await openPlatform({ ...config, secretKey: "right\n" })).close();
});

test("settings that an earlier release sealed still open", () => {
  expect(new Vault("key", "salt").open("v1.2Pl1JMCdvmOJcgSd.j6AkWSBNHTpMocDs_NbnqA.DCdn0raZnOeJJ_M5f4JY3rI")).toEqual({
    password: "pw",
  });
});
