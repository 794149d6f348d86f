import { timestampText } from "./types.ts";

const MINUTE = 60e6;

/** Microseconds since 1970, were the server's clock on UTC. */
export function localTime(printed: string): number {
  const [seconds, fraction = ""] = timestampText(printed).split(".");
  return Date.parse(`${seconds!.replace(" ", "T")}Z`) * 1000 + Number(fraction.padEnd(6, "0").slice(0, 6));
}

/** CURRENT TIMEZONE, whose digits are hours, minutes and seconds, in microseconds. */
export function offsetOf(printed: string): number {
  const digits = Number.parseInt(printed, 10);
  return (Math.trunc(digits / 10_000) * 60 + Math.trunc((digits % 10_000) / 100)) * MINUTE;
}

/** Turns local times into UTC. One that a change of the clocks repeats may come out as either instant. */
export function zoneConverter(timeZone: string): (local: number) => number {
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (instant: number): number => {
    const [, sign = "", hours = "0", minutes = "00"] =
      /GMT([+-])(\d\d):(\d\d)/.exec(format.format(instant / 1000)) ?? [];
    return offsetOf(`${sign}${hours}${minutes}00`);
  };
  let latest = { minute: Number.NaN, offset: 0 };
  return (local) => {
    const minute = Math.floor(local / MINUTE);
    if (minute !== latest.minute) latest = { minute, offset: offsetAt(local - offsetAt(local)) };
    return local - latest.offset;
  };
}
