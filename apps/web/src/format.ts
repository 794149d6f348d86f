const LOCALE = "en";
const SECONDS_IN = { day: 86_400, hour: 3600, minute: 60, second: 1 } as const;
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];
const BINARY_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

type TimeUnit = keyof typeof SECONDS_IN;

/** Making a formatter takes far longer than using it, and a list formats hundreds of values. */
function reusing<Options, Format>(
  Maker: new (locale: string, options?: Options) => Format,
): (options?: Options) => Format {
  const made = new Map<string | undefined, Format>();
  return (options) => {
    const key = JSON.stringify(options);
    if (!made.has(key)) made.set(key, new Maker(LOCALE, options));
    return made.get(key)!;
  };
}

const numbers = reusing<Intl.NumberFormatOptions, Intl.NumberFormat>(Intl.NumberFormat);
const instants = reusing<Intl.DateTimeFormatOptions, Intl.DateTimeFormat>(Intl.DateTimeFormat);
const relatives = reusing<Intl.RelativeTimeFormatOptions, Intl.RelativeTimeFormat>(Intl.RelativeTimeFormat);

export function formatNumber(value: number): string {
  return numbers().format(value);
}

export function formatCompact(value: number): string {
  return numbers({ notation: "compact" }).format(value);
}

export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatBytes(bytes: number): string {
  const rounded = Number(bytes.toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(Math.max(rounded, 1)) / 3), BYTE_UNITS.length - 1);
  return `${formatNumber(rounded / 1000 ** power)} ${BYTE_UNITS[power]}`;
}

/** For WAL, which the server and its budget count in powers of two. */
export function formatBinaryBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BINARY_UNITS.length - 1);
  return `${numbers({ maximumFractionDigits: 1 }).format(bytes / 1024 ** power)} ${BINARY_UNITS[power]}`;
}

/** What is no number goes as zero, which the API refuses at its field. */
export function parseNumber(typed: string): number {
  return Number.isFinite(Number(typed)) ? Number(typed) : 0;
}

function inLargestUnit(seconds: number): [amount: number, unit: TimeUnit] {
  const unit = (Object.keys(SECONDS_IN) as TimeUnit[]).find((name) => Math.abs(seconds) >= SECONDS_IN[name]);
  return [seconds / SECONDS_IN[unit ?? "second"], unit ?? "second"];
}

export function formatSpan(seconds: number, unitDisplay: "long" | "short" | "narrow" = "long"): string {
  const [amount, unit] = inLargestUnit(seconds);
  return numbers({ style: "unit", unit, unitDisplay, maximumFractionDigits: 1 }).format(amount);
}

/** What follows "every": "5 minutes", but "hour". */
export function formatPeriod(seconds: number): string {
  return formatSpan(seconds).replace(/^1 /, "");
}

export function formatLag(seconds: number): string {
  const milliseconds = Math.round(seconds * 1000);
  return milliseconds > 0 && milliseconds < 1000 ? `${milliseconds} ms` : formatSpan(seconds, "short");
}

/** A trickle keeps two digits, so that it never reads as nothing. */
export function formatRate(rowsPerSecond: number): string {
  const digits = rowsPerSecond < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 };
  const rate = numbers(digits).format(rowsPerSecond);
  return `${rate} ${rate === "1" ? "row" : "rows"}/s`;
}

/** A job's ISO 8601 duration. */
export function formatDuration(duration: string): string {
  const part = (letter: string): number => Number(new RegExp(`([\\d.]+)${letter}`).exec(duration)?.[1] ?? 0);
  const seconds = part("D") * SECONDS_IN.day + part("H") * SECONDS_IN.hour + part("M") * SECONDS_IN.minute + part("S");
  return formatSpan(seconds, "narrow");
}

export function formatRelative(secondsFromNow: number, style: "long" | "narrow" = "long"): string {
  const [amount, unit] = inLargestUnit(secondsFromNow);
  return relatives({ style }).format(Math.trunc(amount), unit);
}

export function formatInstant(instant: string, timeZone?: string): string {
  return instants({ dateStyle: "medium", timeStyle: "medium", hourCycle: "h23", timeZone }).format(new Date(instant));
}

export function formatClock(instant: string): string {
  return instants({ timeStyle: "medium", hourCycle: "h23" }).format(new Date(instant));
}

export function formatDay(instant: string): string {
  return instants({ dateStyle: "full" }).format(new Date(instant));
}
