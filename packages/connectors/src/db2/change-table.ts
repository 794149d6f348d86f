import { displayName, quoteName, quoteTable, RowtideError } from "@rowtide/core";
import { type Connection, FIRST_PAGE_ROWS, nextPageRows } from "./connection.ts";
import type { Row } from "./driver.ts";
import { type Gap, hasChange, NO_OLD_ROW, PRUNED } from "./gaps.ts";
import { fingerprintOf } from "./layout.ts";
import type { Late, RowShape } from "./rows.ts";
import { readingOf } from "./types.ts";

/** A row of a change table. An update has both images. */
export interface Change {
  /** In hex. */
  readonly commit: string;
  readonly intent: string;
  /** As Db2 prints it. Null where IBMSNAP_UOW lacks the transaction. */
  readonly time: string | null;
  readonly before: Row | null;
  readonly after: Row | null;
  readonly late: Late;
}

export interface ChangeRange {
  /** In hex: the commits after one, up to another. */
  readonly after: string;
  readonly through: string;
  readonly pageBytes: number;
  /** The rows for which the columns that the change table lacks are looked up. */
  readonly readsLate: "all" | "new" | "none";
}

const LEADING = 5;

/** Reads a change table in order, a page at a time. No cursor or lock is held between two pages. */
export class ChangeTable {
  readonly shape: RowShape;
  /** Set once it cannot be read on. */
  gap: Gap | null = null;
  private readonly connection: Connection;
  private readonly range: ChangeRange;
  private readonly select: string;
  private changes: Change[] = [];
  private taken = 0;
  private last: Change | undefined;
  private pageRows = FIRST_PAGE_ROWS;
  private hasMore = true;

  constructor(connection: Connection, shape: RowShape, range: ChangeRange) {
    this.connection = connection;
    this.shape = shape;
    this.range = range;
    this.select = selectChanges(connection, shape, range.readsLate);
  }

  get next(): Change | undefined {
    return this.changes[this.taken];
  }

  /** Whether `fill` must come before the next two changes can be taken. */
  get isLow(): boolean {
    return this.hasMore && this.changes.length - this.taken < 2;
  }

  take(): Change {
    return this.changes[this.taken++]!;
  }

  /** That nothing was pruned before the first page is for the caller to find out. */
  async fill(): Promise<void> {
    const { connection, range, last, pageRows } = this;
    const start = last
      ? `c.IBMSNAP_COMMITSEQ >= X'${last.commit}' AND (c.IBMSNAP_COMMITSEQ > X'${last.commit}' OR c.IBMSNAP_INTENTSEQ > X'${last.intent}')`
      : `c.IBMSNAP_COMMITSEQ > X'${range.after}'`;
    const page = await connection.query(`${this.select} WHERE ${start} AND c.IBMSNAP_COMMITSEQ <= X'${range.through}'
      ORDER BY c.IBMSNAP_COMMITSEQ, c.IBMSNAP_INTENTSEQ FETCH FIRST ${pageRows} ROWS ONLY`);
    const lastRow = last && `IBMSNAP_COMMITSEQ = X'${last.commit}' AND IBMSNAP_INTENTSEQ = X'${last.intent}'`;
    if (lastRow && !(await hasChange(connection, this.shape.table, lastRow))) this.gap = PRUNED;
    this.changes = [...this.changes.slice(this.taken), ...page.map((row) => this.changeOf(row))];
    this.taken = 0;
    this.last = this.changes.at(-1);
    this.hasMore = page.length === pageRows;
    this.pageRows = nextPageRows(page, range.pageBytes);
  }

  private changeOf(row: Row): Change {
    const [commit, intent, operation, time, found] = row as [string, string, string, string | null, number | null];
    const { table, fields } = this.shape;
    const image = row.slice(LEADING, LEADING + fields.length);
    const late = found === null ? "UNAVAILABLE" : "READ_LATE";
    if (operation === "I") return { commit, intent, time, before: null, after: image, late };
    if (operation === "D") return { commit, intent, time, before: image, after: null, late };
    if (operation !== "U") {
      throw new RowtideError(
        "DB2_UNKNOWN_OPERATION",
        `The change table of ${displayName(table)} has the operation ${operation}.`,
        {
          hint: "Rowtide knows I, U and D. Refresh the stream to get past it.",
        },
      );
    }
    const { columns, beforePrefix } = fingerprintOf(table).capture!;
    if (!beforePrefix) this.gap = NO_OLD_ROW;
    let next = LEADING + fields.length;
    const before = fields.map(({ name }, place) => (columns.includes(name) ? row[next++] : image[place]) ?? null);
    return { commit, intent, time, before, after: image, late };
  }
}

function selectChanges(
  connection: Connection,
  { table, fields }: RowShape,
  readsLate: ChangeRange["readsLate"],
): string {
  const { changeTable, columns, beforePrefix } = fingerprintOf(table).capture!;
  const captured = fields.filter(({ name }) => columns.includes(name));
  const joins = captured.length < fields.length && readsLate !== "none";
  const nothing = "CAST(NULL AS INTEGER)";
  const list = [
    "HEX(c.IBMSNAP_COMMITSEQ), HEX(c.IBMSNAP_INTENTSEQ), c.IBMSNAP_OPERATION",
    `(SELECT VARCHAR(MAX(u.IBMSNAP_LOGMARKER)) FROM ${connection.control("UOW")} u WHERE u.IBMSNAP_COMMITSEQ = c.IBMSNAP_COMMITSEQ)`,
    joins ? `CASE WHEN t.${quoteName(table.key[0]!)} IS NOT NULL THEN 1 END` : nothing,
    ...fields.map((field) => {
      if (captured.includes(field)) return readingOf(field).select(`c.${quoteName(field.name)}`);
      return joins ? readingOf(field).select(`t.${quoteName(field.name)}`) : nothing;
    }),
    ...(beforePrefix
      ? captured.map((field) => readingOf(field).select(`c.${quoteName(beforePrefix + field.name)}`))
      : []),
  ];
  const matches = table.key.map((name) => `t.${quoteName(name)} = c.${quoteName(name)}`);
  if (readsLate === "new") matches.push("c.IBMSNAP_OPERATION <> 'D'");
  const join = joins ? ` LEFT JOIN ${quoteTable(table)} t ON ${matches.join(" AND ")}` : "";
  return `SELECT ${list.join(", ")} FROM ${quoteTable(changeTable)} c${join}`;
}
