import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { type DatabaseServer, eventually, type TestDatabase } from "@rowtide/testkit";
import { ordersTable, SUMMARY } from "./workloads.ts";

const PATIENCE = { timeoutMs: 600_000, intervalMs: 10 };

/** One way to keep a copy of `orders`. Each timed step starts from rest and ends when the copy is whole. */
export interface Contestant {
  readonly name: string;
  copy(): Promise<void>;
  /** Untimed: stops following, so that a backlog builds up. */
  pause(): Promise<void>;
  catchUp(): Promise<void>;
  summary(): Promise<string>;
  close(): Promise<void>;
}

export async function nativeSubscription(source: TestDatabase, target: TestDatabase): Promise<Contestant> {
  await target.query(ordersTable("postgres"));
  await source.query("CREATE PUBLICATION native FOR TABLE orders");
  const marker = "SELECT max(id)::text AS id, min(id)::text AS first FROM orders";
  const holds = async (db: TestDatabase): Promise<string> => JSON.stringify(await db.query(marker));
  return {
    name: "native subscription",
    async copy(): Promise<void> {
      await target.query(`CREATE SUBSCRIPTION native CONNECTION '${source.url}' PUBLICATION native`);
      const copied = "SELECT FROM pg_subscription_rel WHERE srsubstate IN ('f', 's', 'r')";
      await eventually(async () => (await target.query(copied)).length > 0, PATIENCE);
    },
    async pause(): Promise<void> {
      await eventually(
        async () => (await target.query("SELECT FROM pg_subscription_rel WHERE srsubstate = 'r'")).length > 0,
      );
      await target.query("ALTER SUBSCRIPTION native DISABLE");
    },
    async catchUp(): Promise<void> {
      const expected = await holds(source);
      await target.query("ALTER SUBSCRIPTION native ENABLE");
      await eventually(async () => (await holds(target)) === expected, PATIENCE);
    },
    summary: async () => (await target.query(SUMMARY))[0]!.summary,
    async close(): Promise<void> {
      await target.query("DROP SUBSCRIPTION native");
    },
  };
}

export async function nativeReplica(source: TestDatabase, replica: DatabaseServer): Promise<Contestant> {
  const target = await replica.createDatabase(source.name);
  const client = ({ host, port, username, password }: TestDatabase["configuration"]): string =>
    `--no-defaults -h${host} -P${port} -u${username} -p${password} ${source.name}`;
  const position = async (): Promise<[string, number]> => {
    const [status] = await source.query("SHOW MASTER STATUS");
    return [status!.File, Number(status!.Position)];
  };
  return {
    name: "mariadb-dump, then a native replica",
    async copy(): Promise<void> {
      const pipe = `mariadb-dump ${client(source.configuration)} | mariadb ${client(target.configuration)}`;
      await promisify(execFile)("sh", ["-c", pipe]);
    },
    async pause(): Promise<void> {
      const { host, port, username, password } = source.configuration;
      await replica.query(
        `CHANGE MASTER TO master_host = ?, master_port = ?, master_user = ?, master_password = ?,
           master_log_file = ?, master_log_pos = ?`,
        [host, port, username, password, ...(await position())],
      );
    },
    async catchUp(): Promise<void> {
      await replica.query("START SLAVE");
      await replica.query("SELECT MASTER_POS_WAIT(?, ?, 600)", await position());
      await replica.query("STOP SLAVE");
    },
    summary: async () => (await target.query(SUMMARY))[0]!.summary,
    async close(): Promise<void> {
      await replica.query("RESET SLAVE ALL");
    },
  };
}
