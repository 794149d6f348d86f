import type { Socket } from "node:net";

const FIRST_QUESTION_MS = 3000;
const NEXT_QUESTION_MS = 10_000;
const QUESTION_LIMIT_MS = 6000;
/** One bad answer proves nothing: the reply may be on its way, or the server briefly too busy for a new session. */
const BAD_ANSWERS = 3;

/** What a server says of one of its sessions. A `stalled` one waits for Rowtide, just as Rowtide waits for it. */
export type SessionState = "working" | "stalled" | "gone" | "unreachable";

export interface WatchedSession {
  /** Any value that changes while bytes move. Null while Rowtide itself has stopped reading. */
  traffic(): string | null;
  /** Asks on a second connection, and never throws. A stalled session is to be ended if this is its `last` chance. */
  ask(signal: AbortSignal, last: boolean): Promise<SessionState>;
  giveUp(): void;
}

/**
 * Watches one wait for a server, until the returned function is called. A statement may rightly run for hours with
 * no byte sent, and TCP notices nothing while a proxy keeps the socket open, so the server is asked about any silence.
 */
export function watchForSilence(session: WatchedSession): () => void {
  let seen = session.traffic();
  let badAnswers = 0;
  let ended = false;
  let question: AbortController | undefined;
  let timer = setTimeout(check, FIRST_QUESTION_MS);

  function isSilent(): boolean {
    const before = seen;
    seen = session.traffic();
    return seen !== null && seen === before;
  }

  function ask(): Promise<SessionState> {
    question = new AbortController();
    timer = setTimeout(() => question?.abort(), QUESTION_LIMIT_MS);
    return session.ask(question.signal, badAnswers === BAD_ANSWERS - 1).finally(() => clearTimeout(timer));
  }

  async function check(): Promise<void> {
    const state = isSilent() ? await ask() : "working";
    if (ended) return;
    badAnswers = state !== "working" && isSilent() ? badAnswers + 1 : 0;
    if (badAnswers === BAD_ANSWERS) session.giveUp();
    else timer = setTimeout(check, NEXT_QUESTION_MS);
  }

  return () => {
    ended = true;
    question?.abort();
    clearTimeout(timer);
  };
}

/** Changes as a socket receives, and as a long write drains, which only its handle shows. */
export function trafficOf(socket: Socket): string {
  const { _handle: handle } = socket as { _handle?: { writeQueueSize: number } };
  return `${socket.bytesRead} ${socket.writableLength} ${handle?.writeQueueSize}`;
}
