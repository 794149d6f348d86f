import { isAscii } from "node:buffer";
import { ByteWriter, isCut } from "@rowtide/core";
import type { Charsets } from "../charsets.ts";
import { tokenize } from "../ddl/sql-tokens.ts";
import { classify, type Statement, withTemporaryTable } from "../ddl/statements.ts";
import { damagedBinlog } from "../errors.ts";
import { type BinlogEvent, EventType, parseQuery } from "./events.ts";

const BEGIN = Buffer.from("BEGIN");

export function isQuery({ type }: BinlogEvent): boolean {
  return type === EventType.Query || type === EventType.CompressedQuery || type === EventType.ExecuteLoadQuery;
}

/** MySQL starts every transaction with this, so it is recognised without being parsed. */
export function isBegin(event: BinlogEvent): boolean {
  const { buffer, body, end } = event;
  if (end - body < 13) return false;
  const start = body + 13 + buffer.readUInt16LE(body + 11) + buffer[body + 8]! + 1;
  return event.type === EventType.Query && end - start === BEGIN.length && BEGIN.compare(buffer, start, end) === 0;
}

/** The binlog has a statement as its client sent it, in that client's character set and SQL mode. */
export async function readStatement(event: BinlogEvent, charsets: Charsets): Promise<Statement> {
  const { database, text, collation, dialect, usesTemporaryTable } = parseQuery(event);
  if (isCut(text)) throw damagedBinlog("a statement is longer than Rowtide reads");
  const charset = collation === null || isAscii(text) ? null : await charsets.ofCollation(collation);
  const transcoder = charset && (await charsets.transcoder(charset));
  const utf8 = new ByteWriter();
  if (transcoder) transcoder(text, 0, text.length, utf8);
  const statement = classify(tokenize((transcoder ? utf8.view() : text).toString(), dialect), database);
  return usesTemporaryTable ? withTemporaryTable(statement) : statement;
}
