import { stripVTControlCharacters } from "node:util";
import { displayName, type Log, RowtideError } from "@rowtide/core";
import { type Message, nameOf } from "./protocol.ts";

const MASK = "**********";
const LONGEST_TEXT = 4000;
const LAST_LINES = 8;
/** After so many lines of one run, only one a second reaches the job's log. */
const FREE_LINES = 1000;
/** Shorter secrets are hidden only where they stand alone, or no message could be read. */
const SHORT_SECRET = 4;

/** What a connector has said during one run, with its secrets hidden, and what that makes of a failure. */
export class Testimony {
  private readonly type: string;
  private readonly log: Log | undefined;
  private readonly secrets = new Set<string>();
  private traced: { readonly text: string; readonly kind?: string } | undefined;
  private incomplete: string | undefined;
  private lastError: string | undefined;
  private lastLog: string | undefined;
  private lastLines: string[] = [];
  private logged = 0;
  private loggedAt = 0;

  constructor(type: string, log?: Log) {
    this.type = type;
    this.log = log;
  }

  /** Also in the forms in which programs print them: within JSON, in a URL, in base64, and line by line. */
  hide(secrets: readonly string[]): void {
    for (const secret of secrets.map((text) => Buffer.from(text).toString())) {
      const lines = secret.split(/\r?\n/).filter((line) => line.trim().length >= 16);
      const inJson = JSON.stringify(secret).slice(1, -1);
      const encoded = [inJson, encodeURIComponent(secret), Buffer.from(secret).toString("base64")];
      for (const form of [secret, secret.trim(), ...lines, ...encoded]) if (form) this.secrets.add(form);
    }
  }

  scrub(text: string): string {
    let safe = stripVTControlCharacters(text).replaceAll("\0", "");
    for (const secret of [...this.secrets].sort((a, b) => b.length - a.length)) {
      const standsAlone = (at: number): boolean => !/\w/.test((safe[at - 1] ?? "") + (safe[at + secret.length] ?? ""));
      safe = safe.replaceAll(secret, (_, at) => (secret.length >= SHORT_SECRET || standsAlone(at) ? MASK : secret));
    }
    return safe.length > LONGEST_TEXT ? `${safe.slice(0, LONGEST_TEXT)}…` : safe.trim();
  }

  /** Whether it has reported a failure, whatever its exit code. */
  get reportsFailure(): boolean {
    return this.traced !== undefined || this.incomplete !== undefined;
  }

  /** Takes a line that is no message. */
  hearText(line: string): void {
    const text = this.scrub(line);
    if (!text) return;
    if (/^[\w.]*(Error|Exception)\b/.test(text)) this.lastError = text;
    // The frames of a stack would push out the words above them.
    if (!/^\s+at /.test(line)) this.lastLines = [...this.lastLines.slice(1 - LAST_LINES), text];
    this.tell("info", text);
  }

  hear({ type, log, trace, sourceStatus, streamStatus }: Message): void {
    if (type === "LOG" && log && log.level !== "DEBUG" && log.level !== "TRACE") {
      this.lastLog = this.scrub(String(log.message));
      if (log.level === "ERROR" || log.level === "FATAL") this.lastError = this.lastLog;
      if (log.level === "FATAL") this.incomplete ??= "";
      this.tell(log.level === "INFO" ? "info" : "warn", this.lastLog);
    } else if (type === "TRACE" && trace?.type === "ERROR") {
      const { message = "", internal_message: detail, failure_type: kind } = trace.error ?? {};
      const text = this.scrub(detail && !String(message).includes(detail) ? `${message} (${detail})` : String(message));
      this.traced ??= { text, kind };
      this.tell("warn", text);
    } else if (type === "TRACE" && trace?.stream_status?.status === "INCOMPLETE") {
      const stream = nameOf(trace.stream_status.stream_descriptor ?? { name: "a stream" });
      this.incomplete ??= `It left ${displayName(stream)} incomplete.`;
    } else if (sourceStatus?.status === "ERRORED" || streamStatus?.status === "ERROR") {
      this.traced ??= { text: this.scrub(String(sourceStatus?.message?.summary ?? "")) };
    }
  }

  /** `what` completes "The connector <type> …". Its own message follows. */
  failure(code: string, what: string, hint: string, retryable = true): RowtideError {
    const printed = [...new Set([this.lastError, ...this.lastLines])].filter(Boolean).join("\n");
    const said = this.traced?.text || [this.incomplete, printed || this.lastLog].filter(Boolean).join(" ");
    const message = `The connector ${this.type} ${what}${said ? `: ${said}` : "."}`;
    if (this.traced?.kind !== "config_error") return new RowtideError(code, message, { hint, retryable });
    return new RowtideError(code, message, { hint: "The connector blames its settings. Correct them and try again." });
  }

  private tell(level: "info" | "warn", text: string): void {
    if (++this.logged === FREE_LINES) this.log?.info(`${this.type} logs much, so only one line a second is kept.`);
    if (this.logged >= FREE_LINES && Date.now() - this.loggedAt < 1000) return;
    this.loggedAt = Date.now();
    this.log?.[level](`${this.type}: ${text}`);
  }
}
