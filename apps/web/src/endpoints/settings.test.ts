import { expect, test } from "vitest";
import { MASK, mistakesIn, settingsOf, toConfiguration, withAlternative, withoutItem, withValue } from "./settings.ts";

const secret = { type: "string", secret: true };
const schema = {
  required: ["credentials"],
  properties: {
    credentials: {
      type: "object",
      oneOf: [
        { required: ["kind", "token"], properties: { kind: { const: "token" }, token: secret } },
        { required: ["kind", "user"], properties: { kind: { const: "basic" }, user: { type: "string" } } },
      ],
    },
    proxy: { type: "object", required: ["url"], properties: { url: {}, port: { type: "integer", default: 80 } } },
    sites: { type: "array", items: { type: "object", properties: { name: {}, key: secret } } },
    ids: { type: "array", items: { type: "integer" } },
    extra: { type: "object" },
  },
};

function submit(draft) {
  const settings = settingsOf(schema, draft);
  const sent = JSON.parse(JSON.stringify(toConfiguration(settings, draft)));
  return { sent, mistakes: mistakesIn(settings, sent).map(({ path, message }) => `${path.slice(1)}: ${message}`) };
}

const choose = (draft, index) =>
  withValue(draft, ["credentials"], withAlternative(settingsOf(schema, draft)[0], draft.credentials, index));
const credentials = { kind: "token", token: MASK };

test("an empty form sends the first alternative, and nothing of an object that was not begun", () => {
  expect(submit({})).toEqual({
    sent: { credentials: { kind: "token" } },
    mistakes: ["credentials,token: Token is required"],
  });
  expect(submit({ credentials, proxy: { port: "81" } }).mistakes).toEqual(["proxy,url: Url is required"]);
  expect(submit({ credentials, proxy: { url: "u" } }).sent.proxy).toEqual({ url: "u", port: 80 });
});

test("only the chosen alternative is sent, and what was typed under another comes back with it", () => {
  const basic = withValue(choose({ credentials }, 1), ["credentials", "user"], "ann");
  expect(submit(basic).sent).toEqual({ credentials: { kind: "basic", user: "ann" } });
  expect(submit(choose(basic, 0)).sent).toEqual({ credentials });
  expect(settingsOf(schema, submit(basic).sent)[0].chosen).toBe(1);
});

test("a stored secret is asked for again once its item has moved, or it would become the removed item's", () => {
  const sites = ["a", "b", "c"].map((name) => ({ name, key: MASK }));
  expect(submit({ credentials, sites: withoutItem(sites, 1) }).mistakes).toEqual([
    expect.stringMatching(/^sites,1,key: Enter it again/),
  ]);
});

test("numbers and JSON are sent as such, and what cannot be is refused at its field", () => {
  expect(submit({ credentials, ids: [" 1", "", 2], extra: '{"a": [1]}' }).sent).toMatchObject({
    ids: [1, 2],
    extra: { a: [1] },
  });
  expect(submit({ credentials, ids: ["9007199254740993"], extra: "{a" }).mistakes).toEqual([
    "ids: Ids must be a number",
    "extra: Extra must be JSON",
  ]);
});
