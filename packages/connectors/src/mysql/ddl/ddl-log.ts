import type { TableName } from "@rowtide/core";
import { dumpBinlog } from "../binlog/dump.ts";
import { type BinlogEvent, EventType, parseGtid } from "../binlog/events.ts";
import { unpackTransaction } from "../binlog/payload.ts";
import { isBegin, isQuery, readStatement } from "../binlog/query.ts";
import { parseTableMap } from "../binlog/table-map.ts";
import type { Charsets } from "../charsets.ts";
import { type Coordinates, compareCoordinates, endOfLog } from "../position.ts";
import type { Server } from "../server.ts";
import type { Step } from "./statements.ts";
import { concerns } from "./whereabouts.ts";

/** A step, and where its statement ends. */
export interface LoggedStep extends Coordinates {
  readonly step: Step;
  /** For a new table: where rows were first written to it, under whatever name. */
  writtenAt?: Coordinates;
}

/** All the DDL in the binlog from one place on, which is read ahead of the rows. */
export class DdlLog {
  readonly steps: LoggedStep[] = [];
  private readonly server: Server;
  private readonly charsets: Charsets;
  private readTo: Coordinates;
  /** The new tables that are still empty, by their latest names. */
  private readonly unwritten = new Map<string, LoggedStep>();
  private isVoid = false;

  constructor(server: Server, charsets: Charsets, from: Coordinates) {
    this.server = server;
    this.charsets = charsets;
    this.readTo = from;
  }

  /** DDL reaches the binlog before the catalog shows it, so after this none that the catalog has shown is missing. */
  async catchUp(): Promise<void> {
    const end = await endOfLog(this.server);
    if (compareCoordinates(this.readTo, end) >= 0) return;
    for await (const events of dumpBinlog(this.server, this.readTo)) {
      for (const event of events) {
        if (event.type === EventType.MariadbGtid) this.isVoid = parseGtid(event).isVoid;
        else if (!isQuery(event)) this.noteRows(event);
        else if (!this.isVoid && !isBegin(event)) await this.noteStatement(event);
        if (compareCoordinates(event, end) < 0) continue;
        this.readTo = end;
        return;
      }
    }
  }

  /** How many steps have been taken at a place. */
  countAt(place: Coordinates): number {
    return this.steps.findLastIndex((step) => compareCoordinates(step, place) <= 0) + 1;
  }

  /** Whether any step after the first `count` concerns a name, which is `vacant` if no table has it then. */
  changesLater(name: TableName, count: number, vacant: boolean = false): boolean {
    // If CREATE TABLE IF NOT EXISTS did create it, the step that freed the name is among them too.
    return this.steps.some(
      ({ step }, index) =>
        index >= count &&
        concerns(this.server, step, name) &&
        (vacant || !(step.action === "create" && step.onlyIfMissing)),
    );
  }

  private noteRows(event: BinlogEvent): void {
    if (this.unwritten.size === 0) return;
    if (event.type === EventType.TableMap) this.noteWrite(this.server.keyOf(parseTableMap(event)), event);
    if (event.type === EventType.TransactionPayload) for (const inner of unpackTransaction(event)) this.noteRows(inner);
  }

  private noteWrite(key: string, { file, offset }: Coordinates): void {
    const creation = this.unwritten.get(key);
    if (creation) creation.writtenAt = { file, offset };
    this.unwritten.delete(key);
  }

  private async noteStatement(event: BinlogEvent): Promise<void> {
    const { server, unwritten } = this;
    const statement = await readStatement(event, this.charsets);
    // Through a trigger or view, it may have written to any table.
    if (statement.kind === "other") for (const key of unwritten.keys()) this.noteWrite(key, event);
    for (const step of statement.kind === "ddl" ? statement.steps : []) {
      const logged: LoggedStep = { file: event.file, offset: event.offset, step };
      this.steps.push(logged);
      if (!("table" in step)) continue;
      const key = server.keyOf(step.table);
      const creation = unwritten.get(key);
      if (step.action === "create" && !(creation && step.onlyIfMissing)) unwritten.set(key, logged);
      if (step.action === "alter" && step.edits.some(({ action }) => action === "rewrite")) this.noteWrite(key, event);
      if (step.action === "drop" || step.action === "rename") unwritten.delete(key);
      if (step.action === "rename" && creation) unwritten.set(server.keyOf(step.to), creation);
    }
  }
}
