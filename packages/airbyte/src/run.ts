import { durationInWords, type Log, type RowtideError } from "@rowtide/core";
import { isObject, quoteNonFinite } from "./json.ts";
import { eachLine, LineBuffer, MOST_LINE_BYTES } from "./lines.ts";
import { type ConnectorProcess, startProcess } from "./process.ts";
import type { Message, Settings } from "./protocol.ts";
import { Testimony } from "./testimony.ts";

const TIMEOUT = "ROWTIDE_CONNECTOR_TIMEOUT";
const [WORK_SECONDS, QUESTION_SECONDS] = [900, 300];
const TICK_MS = 250;
/** How long the output of a connector that has exited is waited for, where a child of its own holds it open. */
const TICKS_AFTER_EXIT = 8;
/** As after a progress note that has no line end. To log such a line would lose its record. */
const GLUED_RECORD = /"type"\s*:\s*"RECORD"/;
const READ_THE_LOG = "Act on the connector's message. The job's log has the rest of what it printed.";

export interface RunRequest {
  readonly type: string;
  readonly path: string;
  readonly command: "spec" | "check" | "discover" | "read" | "write";
  readonly files?: Readonly<Record<string, string>>;
  readonly secrets?: readonly string[];
  readonly signal?: AbortSignal;
  readonly log?: Log;
  /** Takes the settings that the connector asks to have stored. */
  readonly onSettings?: (changes: Settings, testimony: Testimony) => Promise<void>;
}

function silenceLimit(command: RunRequest["command"]): number {
  const given = Number(process.env[TIMEOUT]);
  return given > 0 ? given : command === "read" || command === "write" ? WORK_SECONDS : QUESTION_SECONDS;
}

/** One command of a connector, from its start to the judgement of how it ended. Always `close` it. */
export class ConnectorRun {
  readonly testimony: Testimony;
  private readonly request: RunRequest;
  private readonly child: ConnectorProcess;
  private readonly errors = new LineBuffer();
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  /** Counted only while Rowtide waits, since a slow destination holds the connector up. */
  private silentTicks = 0;
  private isWaiting = false;
  private hasExited = false;
  private fault: (() => unknown) | undefined;
  private storing: Promise<void> = Promise.resolve();

  private constructor(request: RunRequest, child: ConnectorProcess) {
    this.request = request;
    this.child = child;
    this.testimony = new Testimony(request.type, request.log);
    this.testimony.hide(request.secrets ?? []);
    child.stderr.on("data", (chunk: Buffer) => this.hearErrors(chunk));
    if (request.command !== "write") child.stdin.end();
    void child.exited.then(() => {
      this.hasExited = true;
      this.silentTicks = 0;
    });
  }

  static async start(request: RunRequest): Promise<ConnectorRun> {
    request.signal?.throwIfAborted();
    return new ConnectorRun(request, await startProcess(request.path, request.command, request.files ?? {}));
  }

  /** Yields whole lines, many at a time. It ends without an error only if the connector has succeeded. */
  async *output(): AsyncGenerator<Buffer> {
    const buffer = new LineBuffer();
    const chunks: AsyncIterator<Buffer> = this.child.stdout[Symbol.asyncIterator]();
    for (;;) {
      await this.storing;
      const next = await this.waitFor(chunks.next().catch(() => undefined));
      if (!next || next.done) break;
      const lines = buffer.add(next.value);
      if (lines) yield lines;
      if (buffer.isTooLong) throw this.endlessLine();
    }
    const { code, signal } = await this.waitFor(this.child.exited);
    const last = buffer.finish();
    // What a crash has cut short is no message.
    if (last && code === 0) yield last;
    await this.storing;
    const { stderr } = this.child;
    if (!stderr.closed) await this.waitFor(new Promise((resolve) => stderr.once("close", resolve)));
    for (const line of eachLine(this.errors.finish())) this.testimony.hearText(line);
    if (code === 0 && !this.testimony.reportsFailure) return;
    const how = signal ? `was ended by ${signal}` : code === 0 ? "failed" : `failed with exit code ${code}`;
    throw this.testimony.failure("CONNECTOR_FAILED", how, READ_THE_LOG);
  }

  /** The same as messages, for output that holds no records. */
  async *messages(): AsyncGenerator<Message> {
    for await (const lines of this.output()) {
      for (const line of eachLine(lines)) {
        const message = this.interpret(line);
        if (message) yield message;
      }
    }
  }

  /** Acts on a line's logs, traces and new settings. Returns it if it is a message. */
  interpret(line: string): Message | undefined {
    const message = parseMessage(line);
    if (message) this.testimony.hear(message);
    else if (/^\s*\{.*"type"\s*:\s*"(RECORD|STATE|CONTROL)"/.test(line))
      throw this.breach("a message that is not JSON");
    else if (this.request.command === "read" && GLUED_RECORD.test(line))
      throw this.breach("a record on a line that begins with other text");
    else this.testimony.hearText(line);
    const changes = message?.type === "CONTROL" && message.control?.connectorConfig?.config;
    if (isObject(changes) && this.request.onSettings) {
      this.storing = Promise.all([this.storing, this.request.onSettings(changes, this.testimony)]).then(() => {});
      this.storing.catch(() => {});
    }
    return message;
  }

  /** Returns false once the connector takes no more. The bytes must stay as they are until it returns. */
  async send(bytes: Buffer | string): Promise<boolean> {
    const error = await new Promise((resolve) => this.child.stdin.write(bytes, resolve));
    this.silentTicks = 0;
    return !error;
  }

  endInput(): void {
    this.child.stdin.end();
  }

  /** `what` completes "It sent …". */
  breach(what: string): RowtideError {
    const hint = "It does not follow the Airbyte protocol. Use another version of it, or tell its makers.";
    return this.testimony.failure("CONNECTOR_PROTOCOL", `sent ${what}`, hint, false);
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.child.stop();
    // A token that was refreshed may be the only one that still works.
    await this.storing;
  }

  private async waitFor<Result>(event: Promise<Result>): Promise<Result> {
    [this.isWaiting, this.silentTicks] = [true, 0];
    const result = await event;
    this.isWaiting = false;
    this.request.signal?.throwIfAborted();
    if (this.fault) throw this.fault();
    return result;
  }

  private tick(): void {
    const seconds = silenceLimit(this.request.command);
    if (this.isWaiting) this.silentTicks++;
    const hangs = this.silentTicks * TICK_MS > seconds * 1000;
    if (hangs && !this.hasExited) {
      const hint = `If it needs longer, set ${TIMEOUT} to more seconds.`;
      const what = `was stopped after ${durationInWords(seconds)} of silence`;
      this.fault ??= () => this.testimony.failure("CONNECTOR_SILENT", what, hint);
    }
    const lingers = this.hasExited && this.silentTicks > TICKS_AFTER_EXIT;
    if (this.fault || lingers || this.request.signal?.aborted) this.child.stop().catch(() => {});
  }

  private hearErrors(chunk: Buffer): void {
    if (this.fault) return;
    const lines = this.errors.add(chunk);
    if (lines && !this.hasExited) this.silentTicks = 0;
    for (const line of eachLine(lines)) this.testimony.hearText(line);
    if (this.errors.isTooLong) this.fault = () => this.endlessLine();
  }

  private endlessLine(): RowtideError {
    const hint = "Leave out the stream or the field that has so large a value.";
    const what = `sent a line of more than ${MOST_LINE_BYTES / 2 ** 20} MiB`;
    return this.testimony.failure("CONNECTOR_LINE_TOO_LONG", what, hint, false);
  }
}

function parseMessage(line: string): Message | undefined {
  try {
    const value: unknown = line.trimStart().startsWith("{") && JSON.parse(quoteNonFinite(line));
    return isObject(value) && typeof value.type === "string" ? (value as unknown as Message) : undefined;
  } catch {
    return undefined;
  }
}

/** Runs a command that answers with one message. */
export async function answerOf<Answer>(
  run: ConnectorRun,
  what: string,
  pick: (message: Message) => Answer | undefined,
): Promise<Answer> {
  try {
    let answer: Answer | undefined;
    for await (const message of run.messages()) answer = pick(message) ?? answer;
    if (answer === undefined) throw run.breach(`no ${what}`);
    return answer;
  } finally {
    await run.close();
  }
}
