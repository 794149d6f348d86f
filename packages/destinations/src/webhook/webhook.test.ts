import { expect, test } from "vitest";
import { isForbidden, refusalOf } from "./addresses.ts";
import { webhookSettings } from "./settings.ts";
import { keysOf, signedHeaders } from "./signature.ts";
import { retryAfterMs } from "./sink.ts";

test("the signature is that of Standard Webhooks' test vector, with or without the secret's prefix", () => {
  const sign = (secret) =>
    signedHeaders(keysOf(secret), "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, Buffer.from('{"test": 2432232314}'));
  const [key, signature] = ["MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="];
  expect(sign(`whsec_${key}`)["webhook-signature"]).toBe(signature);
  expect(sign(key)["webhook-signature"].split(" ")).toEqual([signature, expect.stringMatching(/^v1,/)]);
  expect(keysOf("not base64")).toEqual([Buffer.from("not base64")]);
});

test.each([
  ["120", 120_000],
  ["Sun, 06 Nov 1994 08:49:37 GMT", 37_000],
  ["Sunday, 06-Nov-94 08:49:37 GMT", 37_000],
  ["Sun Nov  6 08:49:37 1994", 37_000],
  ["Sun, 06 Nov 1994 08:00:00 GMT", 0],
  ["99999999999999999999", 86_400_000],
  ["-5", 0],
  ["soon", 0],
  [undefined, 0],
])("Retry-After: %s", (header, wait) => {
  expect(retryAfterMs(header, Date.UTC(1994, 10, 6, 8, 49))).toBe(wait);
});

test("link-local and metadata addresses are forbidden in any spelling, and private ones are not", () => {
  const forbidden = [
    ...["169.254.169.254", "169.254.0.1", "100.100.100.200", "168.63.129.16", "192.0.0.192"],
    ...["fe80::1", "fe80::1%eth0", "febf::1", "fd00:ec2::254", "fd20:ce::254"],
    ...["::ffff:169.254.169.254", "::ffff:a9fe:a9fe", "::a9fe:a9fe", "64:ff9b::a9fe:a9fe"],
  ];
  const allowed = ["127.0.0.1", "::1", "10.0.0.5", "172.17.0.1", "192.168.1.1", "100.64.0.1", "fd12::1", "169.255.0.1"];
  expect([...forbidden, ...allowed].filter(isForbidden)).toEqual(forbidden);
  expect(refusalOf("hooks.example", allowed)).toBeNull();
  expect(refusalOf("hooks.example", [...allowed, forbidden[0]])).toMatchObject({ code: "WEBHOOK_ADDRESS_FORBIDDEN" });
});

test.each([
  ...[
    "169.254.169.254",
    "0xa9fea9fe",
    "2852039166",
    "0251.0376.43518",
    "a@169.254.169.254.",
    "[::ffff:169.254.1.1]",
  ].map((host) => [{ url: `http://${host}/x` }, "link-local"]),
  ...["example.com/hook", "localhost:3000", "file:///etc/hosts", "http://", ""].map((url) => [{ url }, "starts with"]),
  [{ secret: " " }, "Give a secret"],
  [{ secret: "whsec_?" }, "base64"],
])("the settings %o are refused", (settings, message) => {
  const { error } = webhookSettings.safeParse({ url: "https://example.com", secret: "secret", ...settings });
  expect(error.issues[0].message).toContain(message);
});
