import type { CheckpointStore, Destination, Finding } from "@rowtide/core";
import { holdCheckpoint, SOURCE_NAMES } from "../relaying.ts";
import type { Encoding } from "./encoding.ts";
import type { MessageSink, SinkContext } from "./sink.ts";
import { EventWriter } from "./writer.ts";

export { type Encoding, type EventFormat, eventSettings } from "./encoding.ts";
export { type Headers, type MessageOp, Messages, Part } from "./messages.ts";
export type { MessageSink, SinkContext } from "./sink.ts";

export interface EventDestinationParts {
  readonly encoding: Encoding;
  readonly checkpoints: CheckpointStore | undefined;
  check(): Promise<Finding[]>;
  open(context: SinkContext): MessageSink | Promise<MessageSink>;
}

/** A destination that sends each row and change as a message. */
export function eventDestination({ encoding, checkpoints, check, open }: EventDestinationParts): Destination {
  return {
    deletion: null,
    takesEvents: true,
    // A sink refuses a topic that it cannot have, since consumers must know the name.
    naming: SOURCE_NAMES,
    check,
    async begin(connectionId, { signal, log }) {
      const held = await holdCheckpoint(checkpoints, connectionId);
      const closing = new AbortController();
      const stop = (): void => closing.abort(signal.reason);
      // AbortSignal.any would leave something on a long-lived signal for each attempt.
      signal.addEventListener("abort", stop, { signal: closing.signal });
      if (signal.aborted) stop();
      try {
        const sink = await open({ signal: closing.signal, log, confirmTurn: () => held.save(new Map()) });
        return new EventWriter(encoding, held, sink, closing);
      } catch (error) {
        closing.abort();
        await held.close();
        throw error;
      }
    },
  };
}
