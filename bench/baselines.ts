import { randomUUID } from "node:crypto";
import { eventually, type TestDatabase } from "@rowtide/testkit";
import { checksum } from "./checksum.ts";
import { fromAfar } from "./delay.ts";
import { settle } from "./places.ts";
import { ensureWal2json, pgloader, postgresProgram, shell } from "./programs.ts";
import { type Course, END_MARK, type Entry } from "./race.ts";
import { messagesIn } from "./receivers.ts";

const PATIENCE = { timeoutMs: 600_000, intervalMs: 10 };

function newName(): string {
  return `baseline_${randomUUID().slice(0, 8)}`;
}

async function until(db: TestDatabase, rows: string): Promise<undefined> {
  await eventually(async () => (await db.query(rows)).length > 0, PATIENCE);
}

/** A baseline's one link is the slow one, whichever of Rowtide's is. */
async function linkTo({ source, workload }: Course): Promise<TestDatabase> {
  return workload.distant === "destination" ? fromAfar(source) : source;
}

async function dump(source: TestDatabase, target: TestDatabase, options = ""): Promise<undefined> {
  const [pgDump, psql] = [await postgresProgram("pg_dump"), await postgresProgram("psql")];
  await shell(`${pgDump} --no-publications ${options} ${source.url} | ${psql} -qX -v ON_ERROR_STOP=1 ${target.url}`);
}

/** A subscription at PostgreSQL's defaults. */
export class Subscription {
  private readonly name = newName();
  private readonly source: TestDatabase;
  private readonly target: TestDatabase;

  constructor(source: TestDatabase, target: TestDatabase) {
    this.source = source;
    this.target = target;
  }

  async prepare(): Promise<void> {
    await dump(this.source, this.target, "--schema-only");
    await this.source.query(`CREATE PUBLICATION ${this.name} FOR ALL TABLES`);
  }

  async copy(): Promise<undefined> {
    const { name, source, target } = this;
    await target.query(`CREATE SUBSCRIPTION ${name} CONNECTION '${source.url}' PUBLICATION ${name}`);
    await this.untilAllAre("'f', 's', 'r'");
  }

  async pause(): Promise<void> {
    await this.untilAllAre("'r'");
    await this.target.query(`ALTER SUBSCRIPTION ${this.name} DISABLE`);
  }

  async resume(): Promise<void> {
    await this.target.query(`ALTER SUBSCRIPTION ${this.name} ENABLE`);
  }

  async drop(): Promise<void> {
    await this.target.query(`DROP SUBSCRIPTION ${this.name}`);
  }

  private untilAllAre(states: string): Promise<undefined> {
    return until(this.target, `SELECT FROM pg_subscription_rel HAVING bool_and(srsubstate IN (${states}))`);
  }
}

export const SUBSCRIPTION: Entry = {
  name: "native subscription",
  async enter(course) {
    const { servers, workload } = course;
    const target = await servers.downstream.createDatabase();
    const subscription = new Subscription(await linkTo(course), target);
    await subscription.prepare();
    return {
      steps: {
        copy: () => subscription.copy(),
        backlog: () => subscription.resume().then(() => until(target, `SELECT FROM ${END_MARK}`)),
      },
      async pause() {
        await subscription.pause();
        await settle(target, "postgres", workload);
      },
      result: async () => [await checksum(target.query, "postgres", workload.tables), await course.expected()],
      close: () => subscription.drop().then(() => servers.downstream.dropDatabase(target.name)),
    };
  },
};

/** A program that only copies, into PostgreSQL. */
function copier(name: string, copy: (source: TestDatabase, target: TestDatabase) => Promise<undefined>): Entry {
  return {
    name,
    async enter(course) {
      const { servers, workload } = course;
      const [source, target] = [await linkTo(course), await servers.downstream.createDatabase()];
      // pgloader makes a schema of the database's name.
      await target.query(`SET search_path = public, ${source.name}`);
      return {
        steps: { copy: () => copy(source, target) },
        result: async () => [await checksum(target.query, "postgres", workload.tables), await course.expected()],
        close: () => servers.downstream.dropDatabase(target.name),
      };
    },
  };
}

export const PG_DUMP = copier("pg_dump | psql", dump);

export const PGLOADER = copier("pgloader", async (source, target) => {
  await shell(`${await pgloader()} --root-dir "$TMPDIR/pgloader" ${source.url} ${target.url}`);
});

function mariadbOptions({ configuration: { host, port, username, password }, name }: TestDatabase): string {
  return `--no-defaults -h${host} -P${port} -u${username} -p${password} ${name}`;
}

export const REPLICA: Entry = {
  name: "mariadb-dump, replica",
  async enter(course) {
    const { workload } = course;
    const { replica } = course.servers;
    const [source, target] = [await linkTo(course), await replica.createDatabase(newName())];
    const position = async (): Promise<[string, number]> => {
      const [status] = await source.query("SHOW MASTER STATUS");
      return [status!.File, Number(status!.Position)];
    };
    const from = await position();
    return {
      steps: {
        async copy() {
          await shell(`mariadb-dump ${mariadbOptions(source)} | mariadb ${mariadbOptions(target)}`);
        },
        async backlog() {
          const { host, port, username, password } = source.configuration;
          await replica.query(
            `SET GLOBAL replicate_rewrite_db = '${source.name}->${target.name}', GLOBAL replicate_wild_do_table = '${target.name}.%';
             CHANGE MASTER TO master_host = ?, master_port = ?, master_user = ?, master_password = ?,
               master_log_file = ?, master_log_pos = ?;
             START SLAVE; SELECT MASTER_POS_WAIT(?, ?, 600)`,
            [host, port, username, password, ...from, ...(await position())],
          );
        },
      },
      async pause() {
        await settle(target, "mysql", workload);
      },
      result: async () => [await checksum(target.query, "mysql", workload.tables), await course.expected()],
      async close() {
        await replica.query("STOP SLAVE; RESET SLAVE ALL");
        await replica.dropDatabase(target.name);
      },
    };
  },
};

export const WAL2JSON: Entry = {
  name: "wal2json | kcat",
  async enter({ servers: { kafka }, source, workload }) {
    const name = newName();
    await ensureWal2json();
    // Newer releases load only the plugins that their administrator has listed.
    if ((await source.query("SELECT FROM pg_settings WHERE name = 'output_plugin_libraries'")).length > 0) {
      await source.query("ALTER SYSTEM SET output_plugin_libraries = pgoutput, wal2json");
      await source.query("SELECT pg_reload_conf()");
    }
    await eventually(() => source.query(`SELECT pg_create_logical_replication_slot('${name}', 'wal2json')`));
    return {
      steps: {
        async backlog() {
          const [end] = await source.query("SELECT pg_current_wal_flush_lsn() AS lsn");
          const options = `-o format-version=2 -o include-transaction=false -o 'filter-tables=*.${END_MARK}'`;
          const read = `${await postgresProgram("pg_recvlogical")} -d ${source.url} -S ${name} --start -E ${end!.lsn}`;
          await shell(`${read} ${options} -f - | kcat -b ${kafka.servers} -P -t ${name}`);
        },
      },
      result: async () => [await messagesIn(kafka, name), workload.changes],
      close: async () => void (await source.query(`SELECT pg_drop_replication_slot('${name}')`)),
    };
  },
};
