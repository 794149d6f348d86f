import type { RunContext } from "@rowtide/core";
import type { Messages } from "./messages.ts";

/** Where messages go. */
export interface MessageSink {
  /** Delivers them in order, or throws. Calls never overlap. */
  send(messages: Messages): Promise<void>;
  /** Throws if nothing could ever be sent to this topic. */
  checkTopic?(topic: string): void;
  /** For a sink whose `send` only hands messages on: resolves once all that it has so far are acknowledged. */
  acknowledged?(): Promise<void>;
  /** False puts off the next commit, which would wait for the last one's acknowledgement. */
  isDue?(): boolean;
  /** Also ends a call that is under way. */
  close(): Promise<void>;
}

/** Its signal also aborts when the writer closes. */
export interface SinkContext extends RunContext {
  /** Throws once a later attempt has begun. The writer asks before each `send`; a sink does before it tries again. */
  confirmTurn(): Promise<void>;
}
