import { join } from "node:path";
import { readJsonl } from "@rowtide/testkit";
import { BODY_REPEATS, md5 } from "./model.ts";

/*
 * A destination is read as lines: `{ table, id, n, body, place, deleted }` in their stored order, with the body's MD5,
 * and `_ab_cdc_cursor` as `place`.
 */
export const CHANGE_COLUMNS = "_ab_cdc_cursor AS place, _ab_cdc_deleted_at IS NOT NULL AS deleted";
export const VERSION_COLUMNS = `${CHANGE_COLUMNS}, CAST(_ab_valid_from AS char(40)) AS began,
  CAST(_ab_valid_to AS char(40)) AS ended, _ab_valid_to < _ab_valid_from AS reversed`;

const lineOf = (table, { id, n, body }, place, deleted) => ({
  table,
  id,
  n,
  body: body ? md5(body) : "",
  place,
  deleted,
});

/** Reads tables in one statement, so that they are seen as of one moment. */
export async function selectRows(query, tables, prefix = "", changeColumns = "0 AS place, false AS deleted") {
  const selects = tables.map((table) => {
    const body = table in BODY_REPEATS ? "md5(body)" : "''";
    return `SELECT '${table}' AS source, id, n, ${body} AS body, ${changeColumns} FROM ${prefix}${table}`;
  });
  const rows = await query(`${selects.join(" UNION ALL ")} ORDER BY place`);
  return rows.map((row) => ({ ...row, table: row.source, place: Number(row.place), deleted: Boolean(row.deleted) }));
}

export function readFiles(folder, tables, prefix) {
  return tables.flatMap((table) =>
    readJsonl(join(folder, `_airbyte_raw_${prefix}${table}.jsonl`)).map((row) =>
      lineOf(table, row, row._ab_cdc_cursor, row._ab_cdc_deleted_at !== null),
    ),
  );
}

/** Every message that a consumer has got, repeats included, as lines with the event's id. */
class Inbox {
  #lines = [];

  async read(tables) {
    await this.fetch(tables);
    return this.#lines.filter(({ table }) => tables.includes(table));
  }

  /** What a consumer does when a stream is cleared, of which no message tells. */
  async forget(table) {
    await this.fetch([table]);
    this.#lines = this.#lines.filter((line) => line.table !== table);
  }

  add(table, event, cursor, row, deleted) {
    this.#lines.push({ ...lineOf(table, row, cursor, deleted), event, isCopied: event.includes("-r") });
  }
}

/** Takes Debezium's envelopes from the receiver, which would otherwise keep every copy of `bulk`. */
export class WebhookInbox extends Inbox {
  constructor(receiver) {
    super();
    this.receiver = receiver;
  }

  async fetch() {
    this.receiver.requests.length = 0;
    for (const { id, cursor, value } of this.receiver.events.splice(0)) {
      if (value) this.add(value.source.table, id, cursor, value.after ?? value.before, value.op === "d");
    }
  }
}

const PARTITIONS = 4;

/** Reads the flat format with kcat, each time from where it left off, since the mock keeps only the last megabytes. */
export class KafkaInbox extends Inbox {
  #offsets = new Map();

  constructor(broker, topicOf) {
    super();
    Object.assign(this, { broker, topicOf });
  }

  fetch(tables) {
    return Promise.all(tables.map((table) => this.#fetchTopic(table)));
  }

  async #fetchTopic(table) {
    if (!this.#offsets.has(table)) this.#offsets.set(table, Array(PARTITIONS).fill(0));
    const next = this.#offsets.get(table);
    const output = await this.broker.kcat([
      ...["-C", "-e", "-q", "-t", this.topicOf(table), "-o", String(Math.min(...next)), "-f", "%p\t%o\t%h\t%s\n"],
      ...["-X", "check.crcs=true", "-X", "fetch.wait.max.ms=1", "-X", "auto.offset.reset=earliest"],
    ]);
    for (const record of output.split("\n").filter(Boolean)) {
      const [partition, offset, headers, value] = record.split("\t");
      if (Number(offset) < next[partition]) continue;
      if (Number(offset) > next[partition]++) throw new Error(`The mock broker has dropped messages of ${table}.`);
      const header = (name) => new RegExp(`rowtide\\.${name}=([^,]+)`).exec(headers)[1];
      const row = value && JSON.parse(value);
      if (row) this.add(table, header("id"), Number(header("cursor")), row, row.__deleted === "true");
    }
  }
}
