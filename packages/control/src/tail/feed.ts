import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { toRefusal } from "../api/problem-response.ts";
import type { TailEvent } from "../api-types.ts";
import { Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { withSession } from "../store/session.ts";
import { RENEWAL_MS, type Report, ROLL_CALL_CHANNEL, reportJoiner, WATCH_CHANNEL, type Watch } from "./protocol.ts";

/** Each has a session in the store. */
const MOST_FEEDS = 16;
/** What may wait for a client that reads slowly. Changes beyond it are only counted. */
const BUFFER_BYTES = 2 ** 20;
const LONGEST_STALL_MS = 60_000;

type State = Extract<TailEvent, { type: "status" }>["state"];

let openFeeds = 0;

/** The API's end of one tail: lines of JSON, for as long as the client reads them and `requireAllowed` does not throw. */
export function openFeed(
  services: Services,
  wanted: Omit<Watch, "channel">,
  requireAllowed: () => Promise<unknown>,
): ReadableStream<Uint8Array> {
  if (openFeeds >= MOST_FEEDS) {
    throw new Refusal(503, "TOO_MANY_TAILS", `${MOST_FEEDS} live tails are open already.`, "Close one, and try again.");
  }
  const watch = { ...wanted, channel: `rowtide_tail_${randomUUID().replaceAll("-", "")}` };
  const gone = new AbortController();
  return new ReadableStream<Uint8Array>(
    {
      start(controller) {
        openFeeds++;
        const feed = new Feed(services, watch, controller, gone.signal);
        void feed.run(requireAllowed).finally(() => openFeeds--);
      },
      cancel: () => gone.abort(),
    },
    new ByteLengthQueuingStrategy({ highWaterMark: BUFFER_BYTES }),
  );
}

class Feed {
  private readonly services: Services;
  private readonly watch: Watch;
  private readonly lines: ReadableStreamDefaultController<Uint8Array>;
  private readonly clientGone: AbortSignal;
  private skipped = 0;
  /** How many announcements in a row no worker has answered. */
  private unanswered = 0;
  private state: State | undefined;
  private hadRoomAt = Date.now();

  constructor(services: Services, watch: Watch, lines: Feed["lines"], clientGone: AbortSignal) {
    this.services = services;
    this.watch = watch;
    this.lines = lines;
    this.clientGone = clientGone;
  }

  async run(requireAllowed: () => Promise<unknown>): Promise<void> {
    const { config, store } = this.services;
    try {
      await withSession(config.databaseUrl, (session) => this.listen(session, requireAllowed));
    } catch (error) {
      const { code, message, hint } = await toRefusal(store, error);
      this.write({ type: "error", code, message, hint });
    }
    if (!this.clientGone.aborted) this.lines.close();
  }

  private async listen(session: pg.Client, requireAllowed: () => Promise<unknown>): Promise<void> {
    const { vault, closing } = this.services;
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const announce = (watch: Watch): Promise<unknown> =>
      session.query("SELECT pg_notify($1, $2)", [WATCH_CHANNEL, vault.seal(watch)]);
    const join = reportJoiner(vault);
    const hear = async ({ channel, payload = "" }: pg.Notification): Promise<void> => {
      if (channel === ROLL_CALL_CHANNEL) return void (await announce(this.watch));
      const report = join(payload);
      if (report) this.pass(report);
    };
    session.on("notification", (notification) => ended.signal.aborted || hear(notification).catch(end));
    for (const signal of [closing, this.clientGone]) signal.addEventListener("abort", end, { signal: ended.signal });
    try {
      await session.query(`LISTEN ${this.watch.channel}; LISTEN ${ROLL_CALL_CHANNEL}`);
      while (!ended.signal.aborted && !closing.aborted && !this.clientGone.aborted) {
        this.unanswered++;
        await announce(this.watch);
        await sleep(RENEWAL_MS, null, { signal: ended.signal }).catch(() => {});
        if (ended.signal.aborted) break;
        await requireAllowed();
        this.beat();
      }
    } finally {
      end();
      await announce({ ...this.watch, hasEnded: true });
    }
  }

  private get hasRoom(): boolean {
    return this.lines.desiredSize! > 0;
  }

  private pass({ changes, skipped }: Report): void {
    this.unanswered = 0;
    if (this.state !== "watching") this.tell("watching");
    for (const change of changes) {
      if (this.hasRoom) this.write({ type: "change", ...change });
      else this.skipped++;
    }
    this.skipped += skipped;
    if (this.skipped === 0 || !this.hasRoom) return;
    this.write({ type: "skipped", count: this.skipped });
    this.skipped = 0;
  }

  /** It also keeps proxies from closing a quiet tail, and shows a client that has vanished. */
  private beat(): void {
    if (this.hasRoom) this.hadRoomAt = Date.now();
    else if (Date.now() - this.hadRoomAt > LONGEST_STALL_MS)
      throw new Refusal(408, "TAIL_NOT_READ", "The tail was not read for a minute.", "Open it again.");
    if (this.unanswered > 1) this.tell("no_worker");
    else if (this.state) this.tell(this.state);
  }

  private tell(state: State): void {
    this.state = state;
    this.write({ type: "status", state });
  }

  private write(event: TailEvent): void {
    if (!this.clientGone.aborted) this.lines.enqueue(Buffer.from(`${JSON.stringify(event)}\n`));
  }
}
