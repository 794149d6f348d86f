import { RowtideError } from "@rowtide/core";
import { type CronExpression, CronExpressionParser } from "cron-parser";

const DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const FIRST_YEAR = 1970;
const LAST_YEAR = 2199;
const DAYS_SAMPLED = 370;

/** A five-field cron expression, or Quartz's with seconds and an optional year; then an optional time zone. */
export class Cron {
  /** Second, minute, hour, day of month, month and day of week, as the parser takes them. */
  private readonly fields: readonly string[];
  private readonly years: readonly number[] | null;
  private readonly zone: string;

  constructor(expression: string) {
    try {
      const words = expression.trim().split(/\s+/);
      const hasZone = words.length > 5 && looksLikeZone(words.at(-1)!);
      this.zone = hasZone ? checkZone(words.pop()!) : "UTC";
      if (words.length < 5 || words.length > 7) throw new Error("it needs five fields, or Quartz's six or seven");
      const quartz = words.length > 5;
      const fields = (quartz ? words : ["0", ...words]).map((word) => word.toUpperCase());
      const [dayOfMonth, dayOfWeek] = [fields[3]!, fields[5]!];
      if (/W|L-/.test(dayOfMonth)) throw new Error("W and L-n are not supported as the day of the month");
      if (quartz && !isOpen(dayOfMonth) && !isOpen(dayOfWeek)) {
        throw new Error("Quartz takes a day of the month or of the week, with ? for the other");
      }
      const weekdays = dayOfWeek.split(",").map((item) => weekdayItem(item, quartz));
      this.fields = [...fields.slice(0, 5), weekdays.join(",")];
      this.years = isOpen(fields[6] ?? "*") ? null : parseYears(fields[6]!);
      this.parse(this.fields, new Date()).next();
    } catch (cause) {
      throw new RowtideError("INVALID_CRON", `"${expression}" is not a schedule: ${(cause as Error).message}.`, {
        hint: 'Write it like "*/15 * * * *" or, in Quartz form, "0 30 2 ? * MON-FRI Europe/Berlin".',
        cause,
      });
    }
  }

  /** The first time after `after`. Null once the last of its years is over. */
  next(after: Date): Date | null {
    const time = this.parse(this.fields, after).next();
    const year = time.getFullYear();
    if (!this.years || this.years.includes(year)) return time.toDate();
    const later = this.years.find((candidate) => candidate > year);
    if (later === undefined) return null;
    const newYear = this.parse(["0", "0", "0", "1", "1", "*"], new Date(Date.UTC(later - 1, 6))).next();
    return this.next(new Date(newYear.getTime() - 1));
  }

  /** The longest time between two runs, leaving clock changes aside. */
  longestPauseSeconds(): number {
    const now = new Date();
    const first = this.next(now);
    if (!first) return Infinity;
    const { hour, minute, second } = this.parse(this.fields, now).fields;
    const times = hour.values.flatMap((h) =>
      minute.values.flatMap((m) => second.values.map((s) => (h * 60 + m) * 60 + s)),
    );
    const days = this.parse(["0", "0", "0", ...this.fields.slice(3)], now, "UTC").take(DAYS_SAMPLED);
    const betweenDays = widestGap(days.map((day) => day.getTime() / 1000)) - (times.at(-1)! - times[0]!);
    return Math.max(widestGap(times), betweenDays, (first.getTime() - now.getTime()) / 1000);
  }

  private parse(fields: readonly string[], currentDate: Date, tz: string = this.zone): CronExpression {
    // Without a seed, the parser would draw the value of an H field anew each time.
    return CronExpressionParser.parse(fields.join(" "), { currentDate, tz, hashSeed: "rowtide" });
  }
}

function widestGap(ascending: readonly number[]): number {
  return ascending.reduce((widest, value, index) => Math.max(widest, value - (ascending[index - 1] ?? value)), 0);
}

function isOpen(field: string): boolean {
  return field === "*" || field === "?";
}

function looksLikeZone(word: string): boolean {
  return /[A-Z]{2}/.test(word.toUpperCase().replace(new RegExp(DAYS.join("|"), "g"), ""));
}

function checkZone(timeZone: string): string {
  try {
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    throw new Error(`${timeZone} is neither a day of the week nor a time zone such as Europe/Berlin`);
  }
}

/** One item of the day-of-week list, numbered from Sunday as 0. Quartz numbers Sunday as 1. */
function weekdayItem(item: string, quartz: boolean): string {
  if (quartz && item === "L") return "6";
  const numbered = item.replace(/(?<=^|-)(\d+|[A-Z]{3})/g, (day) => {
    if (!/^\d/.test(day)) return DAYS.includes(day) ? String(DAYS.indexOf(day)) : day;
    if (quartz && (Number(day) < 1 || Number(day) > 7)) throw new Error("Quartz numbers the days from 1 (SUN) to 7");
    return String(Number(day) - (quartz ? 1 : 0));
  });
  const [, from, to] = /^([0-6])-([0-6])$/.exec(numbered) ?? [];
  if (Number(from) > Number(to)) return `${from}-6,0-${to}`;
  // The parser's week ends on a second Sunday, which an open-ended step would reach.
  return quartz ? numbered.replace(/^(\d)\//, "$1-6/") : numbered;
}

function parseYears(field: string): number[] {
  const years = field.split(",").flatMap((item) => {
    const [, from, to, step] = /^(\*|\d{4})(?:-(\d{4}))?(?:\/([1-9]\d*))?$/.exec(item) ?? [];
    const first = from === "*" ? FIRST_YEAR : Number(from);
    const last = Number(to ?? (step || from === "*" ? LAST_YEAR : from));
    if (!(FIRST_YEAR <= first && first <= last && last <= LAST_YEAR)) {
      throw new Error(`${item} is neither a time zone nor years from ${FIRST_YEAR} to ${LAST_YEAR}`);
    }
    return Array.from({ length: last - first + 1 }, (_, index) => first + index).filter(
      (year) => (year - first) % Number(step ?? 1) === 0,
    );
  });
  return years.sort((a, b) => a - b);
}
