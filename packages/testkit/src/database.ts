import { eventually } from "./eventually.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests read whatever columns they select.
export type Row = Record<string, any>;

/** Runs SQL and gives the rows of its last statement. Several statements may be sent at once, without parameters. */
export type Query = (sql: string, params?: readonly unknown[]) => Promise<Row[]>;

export interface DatabaseServerOptions {
  /** Server settings by name, laid over the defaults. */
  readonly settings?: Readonly<Record<string, string | number>>;
  /** Offer TLS, with a certificate that is valid for the host `localhost` but not for 127.0.0.1. */
  readonly tls?: boolean;
}

/** One connection of its own, for transactions that stay open. */
export interface Session {
  readonly query: Query;
  close(): Promise<void>;
}

export interface TestDatabase {
  readonly name: string;
  readonly url: string;
  /** The fields that a source or destination needs to connect as the superuser. */
  readonly configuration: { host: string; port: number; database: string; username: string; password: string };
  /** Runs on one lasting connection, which is opened again after a restart. */
  readonly query: Query;
  connect(): Promise<Session>;
}

export interface DatabaseServer {
  readonly host: string;
  readonly port: number;
  readonly username: string;
  readonly password: string;
  /** With `tls`, the PEM of the authority that signed the server's certificate. */
  readonly ca: string | undefined;
  /** Holds the certificates and, for PostgreSQL, pg_hba.conf. */
  readonly folder: string;
  readonly query: Query;
  createDatabase(name?: string): Promise<TestDatabase>;
  /** Waits a little for other clients to leave it. */
  dropDatabase(name: string): Promise<void>;
  /** Stops the server and starts it on the same data and port, with these settings changed. */
  restart(settings?: DatabaseServerOptions["settings"]): Promise<void>;
  /** The same without a clean shutdown, so that the server has to recover. */
  crashAndRestart(): Promise<void>;
  stop(): Promise<void>;
}

export type StopReason = "restart" | "crash" | "end";

/** What differs between kinds of server. */
export interface ServerKind extends Pick<DatabaseServer, "host" | "port" | "username" | "password" | "ca" | "folder"> {
  readonly scheme: string;
  readonly adminDatabase: string;
  quote(name: string): string;
  connect(database: string, onLost: () => void): Promise<Session>;
  start(settings: DatabaseServerOptions["settings"]): Promise<void>;
  stop(reason: StopReason): Promise<void>;
}

export async function runDatabaseServer(kind: ServerKind, options: DatabaseServerOptions): Promise<DatabaseServer> {
  const { host, port, username, password, ca, folder } = kind;
  const sessions = new Map<string, Promise<Session>>();
  let settings = options.settings;
  let databases = 0;

  const queryOn =
    (database: string): Query =>
    async (sql, params) => {
      if (!sessions.has(database)) {
        const forget = (): void => void (sessions.get(database) === session && sessions.delete(database));
        const session = kind.connect(database, forget);
        session.catch(forget);
        sessions.set(database, session);
      }
      return (await sessions.get(database)!).query(sql, params);
    };
  const query = queryOn(kind.adminDatabase);

  async function restart(reason: StopReason, changed?: DatabaseServerOptions["settings"]): Promise<void> {
    await kind.stop(reason);
    sessions.clear();
    settings = { ...settings, ...changed };
    await kind.start(settings);
  }

  await kind.start(settings);
  return {
    ...{ host, port, username, password, ca, folder, query },
    async createDatabase(name: string = `db_${++databases}`): Promise<TestDatabase> {
      await query(`CREATE DATABASE ${kind.quote(name)}`);
      return {
        name,
        url: `${kind.scheme}://${username}:${password}@${host}:${port}/${encodeURIComponent(name)}`,
        configuration: { host, port, database: name, username, password },
        query: queryOn(name),
        connect: () => kind.connect(name, () => {}),
      };
    },
    async dropDatabase(name: string): Promise<void> {
      await (await sessions.get(name))?.close();
      sessions.delete(name);
      // A deleted connection's slot is dropped a moment later.
      await eventually(() => query(`DROP DATABASE ${kind.quote(name)}`));
    },
    restart: (changed) => restart("restart", changed),
    crashAndRestart: () => restart("crash"),
    stop: () => kind.stop("end"),
  };
}
