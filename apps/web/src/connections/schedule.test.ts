import { expect, test } from "vitest";
import { describeSchedule, joinCron, splitCron } from "./schedule.ts";

test.each([
  ["0 0 * * *", "0 0 * * *", "UTC"],
  ["0 0 * * SUN", "0 0 * * SUN", "UTC"],
  ["0 30 2 ? * MON-FRI 2030", "0 30 2 ? * MON-FRI 2030", "UTC"],
  ["  0  30 2 ? * MON-FRI\teurope/berlin\n", "0 30 2 ? * MON-FRI", "europe/berlin"],
])("%j is split into its fields and its time zone", (expression, fields, timeZone) => {
  expect(splitCron(expression)).toEqual({ fields, timeZone });
});

test("a time zone that is pasted with the fields wins over the one in the list", () => {
  expect(joinCron({ fields: "0 0 * * *", timeZone: "Asia/Tokyo" })).toBe("0 0 * * * Asia/Tokyo");
  expect(joinCron({ fields: "0 0 * * * UTC", timeZone: "Asia/Tokyo" })).toBe("0 0 * * * UTC");
});

test.each([
  ["0/10 * * * * ?", "Every 10 seconds"],
  ["0/45 * * * * ?", "0/45 * * * * ? (UTC)"],
  ["0 * * * * Asia/Tokyo", "Every hour"],
  ["0 0 * * * Asia/Tokyo", "Every day at midnight (Asia/Tokyo)"],
])("%j reads as %j", (cronExpression, words) => {
  expect(describeSchedule({ scheduleType: "cron", cronExpression })).toBe(words);
});
