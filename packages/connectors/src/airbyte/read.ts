import {
  type AirbyteStream,
  type ConnectorRun,
  holdsAt,
  nameOf,
  type Program,
  RawJson,
  type StreamDescriptor,
} from "@rowtide/airbyte";
import {
  COPY_BATCH_BYTES,
  displayName,
  type Log,
  type PullEvent,
  type PullRequest,
  type RunContext,
  tableId,
} from "@rowtide/core";
import { configured } from "./catalog.ts";
import { Envelope } from "./envelope.ts";
import { Rows } from "./rows.ts";
import { placesIn, stateFile } from "./state.ts";

/** Of all streams' unfinished batches together. */
const MOST_GATHERED_BYTES = 16 * 1024 * 1024;

type Catalog = ReadonlyMap<string, AirbyteStream>;

/** Runs one `read` for all streams. */
export async function* read(
  program: Program,
  catalog: Catalog,
  request: PullRequest,
  context: RunContext,
): AsyncGenerator<PullEvent> {
  const streams = request.streams.map((stream) => configured(catalog.get(tableId(stream.table))!, stream));
  const state = stateFile(request);
  const run = await program.start("read", { catalog: JSON.stringify({ streams }), ...(state && { state }) }, context);
  try {
    const reading = new Reading(run, catalog, request, context.log);
    for await (const lines of run.output()) for (const event of reading.eventsIn(lines)) yield event;
    yield* reading.gathered();
  } finally {
    await run.close();
  }
}

/** Turns a `read`'s lines into events. */
class Reading {
  private readonly run: ConnectorRun;
  private readonly catalog: Catalog;
  private readonly request: PullRequest;
  private readonly log: Log;
  private readonly streams: ReadonlyMap<string, Rows>;
  private readonly record = new Envelope();
  private readonly strangers = new Set<string>();
  private last: { readonly name: Buffer; readonly namespace: Buffer; readonly rows: Rows | undefined } | undefined;
  private ordinal = 0;
  private gatheredBytes = 0;

  constructor(run: ConnectorRun, catalog: Catalog, request: PullRequest, log: Log) {
    this.run = run;
    this.catalog = catalog;
    this.request = request;
    this.log = log;
    this.streams = new Map(
      request.streams.map((stream) => {
        const id = tableId(stream.table);
        return [id, new Rows(stream, catalog.get(id)!, log)];
      }),
    );
  }

  *eventsIn(lines: Buffer): Generator<PullEvent> {
    for (let start = 0, end = 0; start < lines.length; start = end + 1) {
      end = this.record.scan(lines, start);
      if (end < 0) {
        end = lines.indexOf(0x0a, start);
        yield* this.otherMessage(lines, start, end);
        continue;
      }
      const rows = this.rowsOfRecord();
      if (!rows) continue;
      rows.add(this.record, ++this.ordinal);
      if (rows.size >= COPY_BATCH_BYTES) yield* this.gathered([rows]);
    }
    this.gatheredBytes += lines.length;
    if (this.gatheredBytes < MOST_GATHERED_BYTES) return;
    this.gatheredBytes = 0;
    yield* this.gathered();
  }

  *gathered(of: Iterable<Rows> = this.streams.values()): Generator<PullEvent> {
    for (const rows of of) {
      const batch = rows.take();
      if (batch) yield { kind: "batch", stream: rows.stream, batch };
    }
  }

  private *otherMessage(lines: Buffer, start: number, end: number): Generator<PullEvent> {
    const message = this.run.interpret(lines.toString("utf8", start, end));
    if (message?.type === "RECORD") throw this.run.breach("a record with no stream or no data, or nested too deeply");
    if (message?.type === "STATE") {
      const event = placesIn(message, new RawJson(lines, start), this.request, (named) => this.find(named)?.stream);
      if (!event) throw this.run.breach("a state that is neither a stream's, global nor legacy");
      yield* this.gathered([...event.places.keys()].map(({ table }) => this.streams.get(tableId(table))!));
      yield event;
    }
    const { status, stream_descriptor: named } = message?.trace?.stream_status ?? {};
    const rows = status === "COMPLETE" && named && this.find(named);
    // One that has reported an error may call a stream complete all the same.
    if (!rows || this.run.testimony.reportsFailure) return;
    yield* this.gathered([rows]);
    yield { kind: "complete", stream: rows.stream };
  }

  private rowsOfRecord(): Rows | undefined {
    const { line, streamStart, streamEnd, namespaceStart, namespaceEnd } = this.record;
    const { last } = this;
    if (
      last &&
      holdsAt(line, streamStart, streamEnd, last.name) &&
      holdsAt(line, namespaceStart, namespaceEnd, last.namespace)
    )
      return last.rows;
    const name = Buffer.from(line.subarray(streamStart, streamEnd));
    const namespace = Buffer.from(line.subarray(namespaceStart, namespaceEnd));
    const named = { name: JSON.parse(name.toString()), namespace: JSON.parse(namespace.toString() || "null") };
    const rows = this.find(named);
    this.last = { name, namespace, rows };
    const label = rows ? "" : displayName(nameOf(named));
    if (!rows && this.strangers.size < 20 && !this.strangers.has(label)) {
      this.strangers.add(label);
      this.log.warn(`The connector sends records of ${label}, which was not asked for. They are left out.`);
    }
    return rows;
  }

  /** Some connectors give the namespace in their catalog and not in their records, or the other way round. */
  private find(descriptor: StreamDescriptor): Rows | undefined {
    const named = nameOf(descriptor);
    if (this.catalog.has(tableId(named))) return this.streams.get(tableId(named));
    const [rows, other] = [...this.streams.values()].filter(
      ({ stream: { table } }) => table.name === named.name && !(table.namespace && named.namespace),
    );
    if (other) throw this.run.breach(`a message for ${named.name} that does not say in which namespace`);
    return rows;
  }
}
