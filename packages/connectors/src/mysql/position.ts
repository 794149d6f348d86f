import { formatTooNew, type LogContinuity, type Position, shortHash } from "@rowtide/core";
import type { Connection, Row } from "@rowtide/mysql";
import { readFileStamp } from "./binlog/dump.ts";
import type { Server } from "./server.ts";

export type Coordinates = { readonly file: string; readonly offset: number };

/** It is stored in checkpoints. Offsets serve with GTIDs on or off, and on both kinds of server. */
export type BinlogPosition = Coordinates & {
  readonly version: 1;
  /** When the file was begun. After a reset, names and offsets come round again, but this does not. */
  readonly stamp: number;
  /** MySQL's server_uuid. MariaDB has none, so there its server_id and port. */
  readonly server: string;
  /** Where a MariaDB server ran. Either this or `server` may change, as long as the binlog continues. */
  readonly host?: string;
  /** The XA transactions that are prepared and not yet decided, by id, and where their rows are. */
  readonly prepared?: { readonly [xid: string]: Coordinates };
};

export function binlogPosition(position: Position): BinlogPosition {
  if (position.version === 1) return position as BinlogPosition;
  throw formatTooNew("this connection's position");
}

function fileNumber(file: string): number {
  return Number(file.slice(file.lastIndexOf(".") + 1));
}

/** Negative when `left` comes first. */
export function compareCoordinates(left: Coordinates, right: Coordinates): number {
  return left.file === right.file ? left.offset - right.offset : fileNumber(left.file) - fileNumber(right.file);
}

export async function binlogStatus(server: Server, connection: Connection = server.control): Promise<Row | undefined> {
  const renamed = !server.isMariadb && server.version >= 80200;
  return (await connection.query(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS"))[0];
}

export async function endOfLog(server: Server, connection?: Connection): Promise<Coordinates> {
  const status = (await binlogStatus(server, connection))!;
  return { file: status.File!, offset: Number(status.Position) };
}

/** Makes this server's positions, and judges stored ones. */
export class Positions {
  private readonly server: Server;
  private readonly identity: Pick<BinlogPosition, "server" | "host">;
  private readonly stamps = new Map<string, number>();

  constructor(server: Server) {
    const { server_uuid, server_id, port, hostname, datadir } = server.variables;
    this.server = server;
    this.identity = server.isMariadb
      ? { server: `server_id ${server_id}, port ${port}`, host: shortHash(`${hostname}\0${datadir}`) }
      : { server: `server_uuid ${server_uuid}` };
  }

  async at({ file, offset }: Coordinates): Promise<BinlogPosition> {
    const stamp = await this.stampOf(file);
    // A stamp has whole seconds. Once its second is over, no reset can begin a file with the same one.
    await this.server.control.query("DO SLEEP(LEAST(1.1, GREATEST(0, ? - UNIX_TIMESTAMP(NOW(6)))))", [stamp + 1.02]);
    return { version: 1, ...this.identity, file, offset, stamp };
  }

  async continuity(from: BinlogPosition): Promise<LogContinuity> {
    const { server, host } = this.identity;
    if (from.server !== server && !(host && from.host === host)) {
      return { state: "foreign", reason: `it has ${server}, not ${from.server}` };
    }
    const reason = await this.findBreak(from);
    if (!reason) return { state: "intact" };
    if (from.server === server && from.host === host) return { state: "lost", reason };
    return { state: "foreign", reason: `it has another id, port, host name or data folder, and ${reason}` };
  }

  async bytesAfter({ file, offset }: Coordinates): Promise<number> {
    const files = await this.server.control.query("SHOW BINARY LOGS");
    const later = files.filter((row) => fileNumber(row.Log_name!) >= fileNumber(file));
    return Math.max(later.reduce((sum, row) => sum + Number(row.File_size), 0) - offset, 0);
  }

  private async findBreak({ file, offset, stamp }: BinlogPosition): Promise<string | null> {
    const files = await this.server.control.query("SHOW BINARY LOGS");
    const size = files.find((row) => row.Log_name === file)?.File_size;
    if (!size) {
      const purged = fileNumber(files[0]!.Log_name!) > fileNumber(file);
      return purged ? `the binlog file ${file} was purged` : `the binlog was reset and no longer has ${file}`;
    }
    this.stamps.delete(file);
    if ((await this.stampOf(file)) !== stamp) return `the binlog was reset and ${file} begun anew`;
    return Number(size) < offset ? `the binlog file ${file} is shorter than it was` : null;
  }

  private async stampOf(file: string): Promise<number> {
    if (!this.stamps.has(file)) this.stamps.set(file, await readFileStamp(this.server, file));
    return this.stamps.get(file)!;
  }
}
