import { ByteWriter, type Commit, type EventOrigin } from "@rowtide/core";
import { type ConnectSchema, member } from "./fields.ts";

const COMMON = [
  member("connector", "string", false),
  member("name", "string", false),
  member("db", "string", false),
  member("schema", "string"),
  member("table", "string", false),
  member("ts_ms", "int64", false),
  member("ts_us", "int64", false),
  member("snapshot", "string"),
];

/** How one kind of source gives a change's place in its log. */
interface Place {
  readonly fields: typeof COMMON;
  readonly hasSchemas: boolean;
  /** The text before the change's index in its transaction, and that after it. */
  opening(commit: Commit): string;
  readonly closing: string;
}

const POSTGRES: Place = {
  fields: [member("txId", "int64"), member("lsn", "int64"), member("sequence", "string")],
  hasSchemas: true,
  opening: ({ log, transactionId = null }) =>
    `"txId":${transactionId},"lsn":${log[0] ?? null},"sequence":"[\\"${log[0] ?? 0}\\",\\"`,
  closing: '\\"]"}',
};
const MYSQL: Place = {
  fields: [
    member("server_id", "int64", false),
    member("gtid", "string"),
    member("file", "string"),
    member("pos", "int64"),
    member("row", "int32", false),
  ],
  hasSchemas: false,
  opening: ({ log, transactionId = null, serverId = 0 }) =>
    `"server_id":${serverId},"gtid":${JSON.stringify(transactionId)},"file":${JSON.stringify(log[0] ?? null)},` +
    `"pos":${log[1] ?? null},"row":`,
  closing: "}",
};
const DB2: Place = {
  fields: [member("commit_lsn", "string"), member("row", "int32", false)],
  hasSchemas: true,
  opening: ({ log }) => `"commit_lsn":${JSON.stringify(log[0] ?? null)},"row":`,
  closing: "}",
};

export function isPostgres({ connector }: EventOrigin): boolean {
  return connector.startsWith("postgres");
}

/** The `source` of Debezium's envelope. All of it but the change's place is made once for each transaction. */
export class SourceBlock {
  readonly schema: ConnectSchema;
  private readonly place: Place;
  private readonly opening: ByteWriter;
  private readonly closing: ByteWriter;
  private readonly ofCommit = new ByteWriter(256);
  private commit: Commit | undefined;

  constructor(origin: EventOrigin, name: string) {
    const { connector, database, namespace, name: table } = origin;
    this.place = isPostgres(origin) ? POSTGRES : connector === "db2" ? DB2 : MYSQL;
    const names = this.place.hasSchemas
      ? { db: database, schema: namespace }
      : { db: namespace || database, schema: null };
    this.opening = ByteWriter.of(JSON.stringify({ connector, name, ...names, table }).slice(0, -1));
    this.closing = ByteWriter.of(this.place.closing);
    const fields = [...COMMON, ...this.place.fields];
    this.schema = { type: "struct", fields, name: `io.debezium.connector.${connector}.Source` };
  }

  write(out: ByteWriter, commit: Commit, isRead: boolean, index: number): void {
    if (commit !== this.commit) this.enter(commit, isRead);
    out.range(this.opening);
    out.range(this.ofCommit);
    out.integer(index);
    out.range(this.closing);
  }

  private enter(commit: Commit, isRead: boolean): void {
    const { time } = commit;
    const position = this.place.opening(commit);
    this.commit = commit;
    this.ofCommit.length = 0;
    this.ofCommit.text(`,"ts_ms":${Math.floor(time / 1000)},"ts_us":${time},"snapshot":"${isRead}",${position}`);
  }
}
