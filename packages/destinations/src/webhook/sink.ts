import { STATUS_CODES } from "node:http";
import { RowtideError } from "@rowtide/core";
import type { Messages } from "../events/messages.ts";
import { Retries } from "../events/retries.ts";
import type { MessageSink, SinkContext } from "../events/sink.ts";
import { type Body, bodyOf } from "./body.ts";
import { Endpoint } from "./endpoint.ts";
import type { WebhookSettings } from "./settings.ts";
import { keysOf, signedHeaders } from "./signature.ts";

const TOO_LARGE = 413;
/** Beside the server's own errors: a time-out, a conflict, too early, and too many requests. */
const PASSING = [408, 409, 425, 429];
const LONGEST_WAIT_MS = 24 * 3600_000;

/** The wait that a Retry-After header asks for, in seconds or by a date. Zero if it makes no sense. */
export function retryAfterMs(header: string | undefined, now: number): number {
  const text = header?.trim() ?? "";
  // The oldest of HTTP's three date forms names no zone, and means GMT like the others.
  const date = /^[a-z]{3}/i.test(text)
    ? Date.parse(/(GMT|UTC|[+-]\d{4})$/.test(text) ? text : `${text} GMT`)
    : Number.NaN;
  const wait = /^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : date - now;
  return wait > 0 ? Math.min(wait, LONGEST_WAIT_MS) : 0;
}

/** Posts one batch at a time, and the next only when the receiver has taken it. */
export class WebhookSink implements MessageSink {
  private readonly context: SinkContext;
  private readonly endpoint: Endpoint;
  private readonly keys: readonly Buffer[];
  private batchBytes: number;

  constructor(settings: WebhookSettings, context: SinkContext) {
    this.context = context;
    this.endpoint = new Endpoint(settings);
    this.keys = keysOf(settings.secret);
    this.batchBytes = settings.max_batch_bytes;
  }

  async send(messages: Messages): Promise<void> {
    for (let sent = 0; sent < messages.count; ) {
      if (sent > 0) await this.context.confirmTurn();
      const body = bodyOf(messages, sent, this.batchBytes);
      if (await this.deliver(body)) sent += body.count;
      else if (body.count > 1) this.batchBytes = body.bytes.length >> 1;
      else {
        throw new RowtideError(
          "WEBHOOK_EVENT_TOO_LARGE",
          `${this.endpoint.name} refuses the ${messages.describe(sent)} as too large. It has ${body.bytes.length} bytes.`,
          { hint: "Raise the receiver's limit, or leave the large column or this row out of the stream." },
        );
      }
    }
  }

  async close(): Promise<void> {
    this.endpoint.close();
  }

  /** False if the receiver finds it too large. */
  private async deliver({ id, bytes }: Body): Promise<boolean> {
    for (const retries = new Retries(this.context); ; ) {
      let askedMs = 0;
      try {
        const headers = signedHeaders(this.keys, id, Math.floor(Date.now() / 1000), bytes);
        const { status, retryAfter } = await this.endpoint.post(headers, bytes, this.context.signal);
        if (status < 300 || status === TOO_LARGE) return status !== TOO_LARGE;
        askedMs = retryAfterMs(retryAfter, Date.now());
        throw this.refusal(status, askedMs > 0);
      } catch (error) {
        await retries.after(error, askedMs);
      }
    }
  }

  private refusal(status: number, asksToWait: boolean): RowtideError {
    const message = `${this.endpoint.name} answered ${`${status} ${STATUS_CODES[status] ?? ""}`.trim()}.`;
    if (status < 400) {
      return new RowtideError("WEBHOOK_REDIRECTED", message, {
        hint: "Redirects are not followed. Set the URL to the address that finally takes the events.",
      });
    }
    if (status >= 500 || PASSING.includes(status) || asksToWait) {
      return new RowtideError("WEBHOOK_UNAVAILABLE", message, { hint: "See the receiver's log.", retryable: true });
    }
    return new RowtideError("WEBHOOK_REJECTED", message, {
      hint: "Check the URL, and that the receiver has the same secret. The events are sent again by the next sync.",
    });
  }
}
