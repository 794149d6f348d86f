import type { Form } from "./case.ts";

const MOMENT = /^([+-]?\d+)(-\d\d-\d\d)( \(BC\))?(?:[ T](\d\d:\d\d:\d\d)(?:\.(\d+))?(\+00|Z)?)?( BC)?$/;
const CLOCK = /([+-]?)(\d+):(\d\d):(\d\d)(?:\.(\d+))?$/;
const JSON_TOKEN = /"(?:[^"\\]+|\\.)*"|[[\]{},:]/gs;

/** One spelling for each value, made with none of the product's code and with nothing rounded. */
export function meaning(form: Form, text: string): string {
  switch (form) {
    case "boolean":
      return { t: "true", 1: "true", f: "false", 0: "false" }[text] ?? text;
    case "float4":
    case "float8": {
      const value = Number(text.replace(/^(-?)inf$/, "$1Infinity"));
      if (Number.isNaN(value) && !/^nan$/i.test(text)) return text;
      return Object.is(value, -0) ? "-0" : String(form === "float4" ? Math.fround(value) : value);
    }
    case "number":
      // DuckDB prints no zero before the point where all digits lie after it.
      return text.replace(/^(-?)\./, "$10.");
    case "bytes":
      return text.replace(/^\\x/, "").toLowerCase();
    case "moment":
      return moment(text);
    case "span":
      return span(text);
    default:
      return text;
  }
}

function moment(text: string): string {
  const [, year, day, bcInside, clock = "", fraction = "", zone, bc] = MOMENT.exec(text) ?? [];
  if (!year) return text;
  const signed = bc || bcInside ? 1 - Number(year) : Number(year);
  return `${signed}${day} ${clock}.${fraction.padEnd(6, "0")}${zone ? " UTC" : ""}`;
}

/** Months, days and microseconds, which do not convert into each other. */
function span(text: string): string {
  if (text.endsWith("infinity")) return text;
  const [days, time = ""] = text.split("T");
  const count = (part, unit) => BigInt(new RegExp(`(-?\\d+) ?${unit}`, "i").exec(part)?.[1] ?? 0);
  const [, sign = "", hours = 0, minutes = 0, seconds = 0, fraction = ""] =
    CLOCK.exec(text) ?? /(-?)()()(\d+)(?:\.(\d+))?S/.exec(time) ?? [];
  const clock = (BigInt(hours) * 3600n + BigInt(minutes) * 60n + BigInt(seconds)) * 1_000_000n;
  const microseconds =
    (count(time, "H") * 60n + count(time, "M")) * 60_000_000n +
    (sign === "-" ? -1n : 1n) * (clock + BigInt(fraction.padEnd(6, "0")));
  return `${count(days, "Y") * 12n + count(days, "M")} months ${count(days, "D")} days ${microseconds} µs`;
}

/** The meaning of an array, from its elements' texts. */
export function listMeaning(form: Form, items): string {
  if (Array.isArray(items)) return `[${items.map((item) => listMeaning(form, item))}]`;
  if (items === null) return "null";
  return form === "json" ? items : JSON.stringify(meaning(form, items));
}

/** The text of a JSON scalar, if it is the kind of scalar that the form calls for. */
export function scalarText(form: Form, json: string): string | null {
  if (json.trim() === "null") return null;
  if (form === "json") return json;
  const text = json.startsWith('"') ? JSON.parse(json) : json;
  const bare = form === "boolean" || ((form === "number" || form.startsWith("float")) && /\d$/.test(text));
  if (bare === json.startsWith('"')) throw new Error(`${json} is no way to write a ${form} in JSON`);
  return form === "bytes" ? Buffer.from(text, "base64").toString("hex") : text;
}

export function itemTexts(form: Form, json: string) {
  return json.startsWith("[") ? jsonParts(json).map((part) => itemTexts(form, part)) : scalarText(form, json);
}

/** The items of a JSON array, or the keys and values of an object, as they are written. JSON.parse would round. */
function jsonParts(json: string): string[] {
  const parts = [];
  let [depth, start] = [0, 1];
  for (const { 0: token, index } of json.matchAll(JSON_TOKEN)) {
    if ("[{".includes(token)) depth++;
    else if ("]}".includes(token)) depth--;
    if (depth > 1 || !(depth === 0 || ",:".includes(token))) continue;
    if (index > start) parts.push(json.slice(start, index));
    start = index + 1;
  }
  return parts;
}

export function jsonMembers(json: string): Map<string, string> {
  const parts = jsonParts(json);
  return new Map(parts.flatMap((part, index) => (index % 2 ? [] : [[JSON.parse(part), parts[index + 1]]])));
}
