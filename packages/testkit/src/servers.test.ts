import { describe, expect, test } from "vitest";
import { startMariadb, startPostgres } from "./index.ts";

describe.each([
  ["PostgreSQL", startPostgres, "SELECT ssl::int AS offered FROM (SELECT current_setting('ssl')::bool) s(ssl)"],
  ["MariaDB", startMariadb, "SELECT @@ssl_cert IS NOT NULL AS offered"],
])("a throwaway %s", (_name, start, tlsQuery) => {
  test("offers TLS, keeps its data over a restart, and is gone once stopped", async () => {
    const server = await start({ tls: true });
    const database = await server.createDatabase();
    expect(await database.query(tlsQuery)).toEqual([{ offered: 1 }]);
    expect(await database.query("CREATE TABLE t (id int); INSERT INTO t VALUES (7)")).toEqual([]);
    await server.restart();
    expect(await database.query("SELECT 1; SELECT id FROM t")).toEqual([{ id: 7 }]);
    await server.stop();
    await expect(database.connect()).rejects.toMatchObject({ code: "ECONNREFUSED" });
  });
});
