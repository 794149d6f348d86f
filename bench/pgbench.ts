import { postgresProgram, shell } from "./programs.ts";
import type { Column, Table, Workload } from "./workloads.ts";

const CHANGES_PER_TRANSACTION = 4;
const CLIENTS = 2;

function table(name: string, key: string[], integers: string[], ...more: Column[]): Table {
  const columns = [...key, ...integers].map((name): Column => ({ name, kind: "integer" }));
  return { name: `pgbench_${name}`, key, columns: [...columns, ...more, { name: "filler", kind: "text" }] };
}

/** pgbench's own tables and transactions: three updates, of which two hit the same few rows, and an insert. */
export function pgbench(accounts: number, transactions: number): Workload {
  const each = Math.ceil(transactions / CLIENTS);
  return {
    name: "pgbench",
    source: "postgres",
    tables: [
      table("accounts", ["aid"], ["bid", "abalance"]),
      table("branches", ["bid"], ["bbalance"]),
      table("tellers", ["tid"], ["bid", "tbalance"]),
      table("history", [], ["tid", "bid", "aid", "delta"], { name: "mtime", kind: "time" }),
    ],
    changes: each * CLIENTS * CHANGES_PER_TRANSACTION,
    deletes: 0,
    async create(db) {
      await shell(`${await postgresProgram("pgbench")} -qi -s ${Math.ceil(accounts / 100_000)} ${db.url}`);
      await db.query("ALTER TABLE pgbench_history REPLICA IDENTITY FULL");
    },
    async change(db) {
      const program = await postgresProgram("pgbench");
      await shell(`PGOPTIONS='-c synchronous_commit=off' ${program} -n -M prepared -c ${CLIENTS} -t ${each} ${db.url}`);
    },
  };
}
