import type { LogLine } from "../api-types.ts";
import type { LogFilter, LogPage, LogQuery } from "../schemas/history.ts";
import { LOG_LEVELS } from "../schemas/jobs.ts";
import { type LogLineRow, Prisma, type Store } from "../store/store.ts";

/** One request looks through no more, so that a search answers quickly however long the log is. */
const LINES_PER_LOOK = 20_000;
const LINES_PER_CHUNK = 2000;

export function describeLine({ id, jobId, time, level, message }: LogLineRow): LogLine {
  return {
    id: Number(id),
    jobId: jobId ?? undefined,
    time: time.toISOString(),
    level: level as LogLine["level"],
    message,
  };
}

/** A regular expression for the text in any case. The store's own folding depends on its locale, and may know only ASCII. */
function patternOf(search: string): string {
  // A stored line has the replacement character where its text had NUL.
  return Array.from(search.replaceAll("\0", "\uFFFD"), (character) => {
    const cases = new Set([character, character.toLowerCase(), character.toUpperCase()]);
    if (cases.size > 1) return `[${[...cases].filter((one) => [...one].length === 1).join("")}]`;
    return character.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
  }).join("");
}

/** A stretch of all that a connection's jobs and its continuous sync have logged. */
export async function readLog(store: Store, connectionId: string, query: LogQuery): Promise<LogPage> {
  const { search, level, jobId, limit, before = Number.MAX_SAFE_INTEGER, after } = query;
  const isForward = after !== undefined;
  const order = isForward ? Prisma.sql`ORDER BY id` : Prisma.sql`ORDER BY id DESC`;
  const own = Prisma.sql`
    "connectionId" = ${connectionId}::uuid ${jobId ? Prisma.sql`AND "jobId" = ${jobId}::int` : Prisma.empty}`;
  const look = search || level !== "info" ? LINES_PER_LOOK : limit;
  // The stretch is fixed first, so that a line which is written meanwhile is neither missed nor given twice.
  const [stretch] = await store.$queryRaw<[{ count: number; low: number | null; high: number | null }]>`
    SELECT count(*)::int, min(id)::float8 AS low, max(id)::float8 AS high FROM (
      SELECT id FROM public.log_line WHERE ${own} AND id > ${after ?? 0}::int8 AND id < ${before}::int8
      ${order} LIMIT ${look + 1}
    ) AS stretch`;
  const { count, low, high } = stretch;
  if (low === null || high === null) return { data: [], before: 0, after: after ?? 0, hasMore: false };
  const found = await store.$queryRaw<LogLineRow[]>`
    SELECT * FROM public.log_line
    WHERE ${own} AND id BETWEEN ${low}::int8 AND ${high}::int8
      AND level = ANY(${LOG_LEVELS.slice(LOG_LEVELS.indexOf(level))}::text[])
      ${search ? Prisma.sql`AND message ~ ${patternOf(search)}` : Prisma.empty}
    ${order} LIMIT ${limit + 1}`;
  const data = found.slice(0, limit).map(describeLine);
  const stoppedAt = found.length > limit ? data.at(-1)?.id : undefined;
  const hasMore = stoppedAt !== undefined || count > look;
  return isForward
    ? { data, before: low, after: stoppedAt ?? high, hasMore }
    : { data: data.reverse(), before: stoppedAt ?? low, after: high, hasMore };
}

/** The whole log as text, oldest first. A message's further lines are indented, so that none can pass for an entry. */
export async function* logText(store: Store, connectionId: string, filter: LogFilter): AsyncGenerator<Uint8Array> {
  for (let page = { after: 0, hasMore: true }; page.hasMore; ) {
    const read = await readLog(store, connectionId, { ...filter, limit: LINES_PER_CHUNK, after: page.after });
    const lines = read.data.map(({ time, level, jobId, message }) => {
      const text = message.replace(/\r\n?|\n/g, "\n  ");
      return `${time} ${level.toUpperCase().padEnd(5)} ${jobId ? `[job ${jobId}] ` : ""}${text}\n`;
    });
    yield Buffer.from(lines.join(""));
    page = read;
  }
}
