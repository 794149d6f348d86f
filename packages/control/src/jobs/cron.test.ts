import { expect, test } from "vitest";
import { Cron } from "./cron.ts";

const WEDNESDAY = new Date("2030-01-02T10:00:00Z");

function runs(expression, count, after = WEDNESDAY) {
  const cron = new Cron(expression);
  const times = [];
  for (let time = cron.next(after); time && times.length < count; time = cron.next(time))
    times.push(time.toISOString());
  return times.map((time) => time.slice(0, 19)).join(" ");
}

test.each([
  ["*/15 * * * *", "2030-01-02T10:15:00 2030-01-02T10:30:00"],
  ["  0  9 * * mon\t\r\n", "2030-01-07T09:00:00 2030-01-14T09:00:00"],
  ["0 9 * * 1", "2030-01-07T09:00:00"],
  ["0 9 * * 7", "2030-01-06T09:00:00"],
  ["0 9 * * SAT-SUN", "2030-01-05T09:00:00 2030-01-06T09:00:00 2030-01-12T09:00:00"],
  ["0 9 * * * asia/kolkata", "2030-01-03T03:30:00"],
  ["0 9 * * FRI UTC", "2030-01-04T09:00:00"],
  ["0/10 * * * * ?", "2030-01-02T10:00:10 2030-01-02T10:00:20"],
  ["0 0 9 ? * 1", "2030-01-06T09:00:00"],
  ["0 0 9 ? * 7", "2030-01-05T09:00:00"],
  ["0 0 9 ? * L", "2030-01-05T09:00:00"],
  ["0 0 9 ? * 2-3", "2030-01-07T09:00:00 2030-01-08T09:00:00 2030-01-14T09:00:00"],
  ["0 0 9 ? * 2/2", "2030-01-04T09:00:00 2030-01-07T09:00:00 2030-01-09T09:00:00"],
  ["0 0 9 ? * 7-1", "2030-01-05T09:00:00 2030-01-06T09:00:00 2030-01-12T09:00:00"],
  ["0 0 9 ? * 6#3", "2030-01-18T09:00:00"],
  ["0 0 9 ? * 6L", "2030-01-25T09:00:00"],
  ["0 0 9 ? * MON-FRI US/Eastern", "2030-01-02T14:00:00"],
  ["0 0 9 L * ?", "2030-01-31T09:00:00 2030-02-28T09:00:00"],
  ["0 0 9 * * ? *", "2030-01-03T09:00:00"],
  ["0 0 0 1 1 ? 2033,2035 Asia/Tokyo", "2032-12-31T15:00:00 2034-12-31T15:00:00"],
])("%j runs at %s", (expression, expected) => {
  expect(runs(expression, expected.split(" ").length)).toBe(expected);
});

test("a schedule ends with its last year", () => {
  expect(runs("0 0 0 1 6 ? 2030-2031", 5)).toBe("2030-06-01T00:00:00 2031-06-01T00:00:00");
});

test("a daily schedule runs once on each day that the clocks change", () => {
  expect(runs("30 2 * * * Europe/Berlin", 2, new Date("2030-03-30T12:00:00Z"))).toBe(
    "2030-03-31T01:30:00 2030-04-01T00:30:00",
  );
  expect(runs("30 2 * * * Europe/Berlin", 2, new Date("2030-10-26T12:00:00Z"))).toBe(
    "2030-10-27T00:30:00 2030-10-28T01:30:00",
  );
});

test.each([
  ["", /five fields/],
  ["* * * *", /five fields/],
  ["61 * * * *", /61/],
  ["0 0 30 2 *", /day/],
  ["0 9 * * * Mars/Olympus", /Mars\/Olympus/],
  ["0 0 9 ? * 0", /1 \(SUN\)/],
  ["0 0 9 1 * MON", /\? for the other/],
  ["0 0 9 15W * ?", /W and L-n/],
  ["0 0 9 * * ? +02:00", /\+02:00/],
])("%j is refused with the cause", (expression, cause) => {
  expect(() => new Cron(expression)).toThrow(cause);
});

test.each([
  ["0/10 * * * * ?", 10],
  ["0 3 * * *", 86_400],
  ["* 9-16 * * MON-FRI", 2 * 86_400 + 16 * 3600 + 60],
  ["0 0 1 * *", 31 * 86_400],
  ["0 0 0 * * ? 2001", Infinity],
])("the longest pause of %j is %d s", (expression, seconds) => {
  expect(new Cron(expression).longestPauseSeconds()).toBe(seconds);
});
