import { type Log, RowtideError, type Source, shortHash } from "@rowtide/core";
import { eventDestination } from "@rowtide/destinations/events";
import type * as Api from "./api.ts";
import { Inbox } from "./inbox.ts";
import { changesOptions, parse, parseSource } from "./options.ts";
import { Progress } from "./progress.ts";
import { Run } from "./run.ts";
import { StateFile } from "./state-file.ts";

/** How long each step of a clean stop may wait for the source. */
const STOP_PATIENCE_MS = 2000;
const REMINDER_MS = 15_000;
const HOW_TO_ACKNOWLEDGE = "Call change.ack() for every change, also for those that you pass over.";
/** A program would not expect a change with no value, nor to be left unaware of a truncate. */
const ENCODING = {
  format: "debezium",
  schemas: false,
  tombstones: false,
  truncates: true,
  plainOutbox: false,
} as const;

export const changes: typeof Api.changes = async function* <Value>(
  configuration: Api.SourceConfiguration,
  given: Api.ChangesOptions,
) {
  const options = parse(changesOptions, given, "options");
  const { log, topicPrefix, maxUnacknowledged, signal = new AbortController().signal } = options;
  const sourceOf = parseSource(configuration);
  if (signal.aborted) return;
  const file = await StateFile.hold(options.stateFile, "changes");
  const source = sourceOf(file.state.id);
  const stopping = new AbortController();
  const progress = new Progress(file, stopping.signal);
  const inbox = new Inbox(progress, log);
  const running = new Run({
    ...{ file, options, signal: stopping.signal },
    source: { ...source, open: async (...args) => progress.holdingBack(await source.open(...args)) },
    destination: eventDestination({
      encoding: { ...ENCODING, topicPrefix },
      checkpoints: progress,
      check: async () => [],
      open: (context) => inbox.sink(context.signal),
    }),
    naming: { prefix: "", namespaceDefinition: "source" },
    onSettings: ({ streams, routes }) => progress.begin(shortHash(JSON.stringify([streams, routes]))),
    onCaughtUp() {
      progress.caughtUp();
      inbox.caughtUp();
    },
  }).toTheEnd();
  const ended = running.catch(() => {}).then(() => inbox.end());
  const stop = async (): Promise<void> => {
    await inbox.letCopyEnd(AbortSignal.timeout(STOP_PATIENCE_MS));
    stopping.abort();
  };
  signal.addEventListener("abort", stop);
  if (signal.aborted) stopping.abort();
  const reminder = remindToAcknowledge(inbox, progress, log);

  try {
    for await (const change of inbox.changes(signal)) {
      if (inbox.taken - progress.settledCount > maxUnacknowledged) throw notAcknowledged(maxUnacknowledged);
      yield change as Api.Change<Value>;
    }
    if (!signal.aborted) await running;
  } finally {
    clearInterval(reminder);
    signal.removeEventListener("abort", stop);
    await stop();
    await ended;
    try {
      if (inbox.taken > 0) await progress.flush();
      await confirm(source, file, progress, log);
    } finally {
      await file.letGo();
    }
  }
};

/** A run that is stopped drops its connection at once, so a program of short runs would never let the log be freed. */
async function confirm(source: Source, file: StateFile, { confirmed }: Progress, log: Log): Promise<void> {
  if (!confirmed) return;
  try {
    const session = await source.open(file.reader, { signal: AbortSignal.timeout(STOP_PATIENCE_MS), log });
    await session.acknowledge(confirmed).finally(() => session.close());
  } catch {
    // The source then keeps a little more of its log, until the next run.
  }
}

function remindToAcknowledge(inbox: Inbox, progress: Progress, log: Log): NodeJS.Timeout {
  let [waitedFor, remindedOf] = [0, 0];
  return setInterval(() => {
    const first = inbox.taken > progress.settledCount ? progress.settledCount + 1 : 0;
    if (first > remindedOf && first === waitedFor) {
      log.warn(`A change waits to be acknowledged, and the source keeps its log from there on. ${HOW_TO_ACKNOWLEDGE}`);
      remindedOf = first;
    }
    waitedFor = first;
  }, REMINDER_MS).unref();
}

function notAcknowledged(count: number): RowtideError {
  return new RowtideError("NOT_ACKNOWLEDGED", `${count} changes were read from the first unacknowledged one on.`, {
    hint: `${HOW_TO_ACKNOWLEDGE} To gather more at a time, raise maxUnacknowledged. Nothing is lost: they come again.`,
  });
}
