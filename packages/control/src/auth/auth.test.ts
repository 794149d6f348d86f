import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { API, ORIGIN, openTestPlatform } from "../../test/platform.ts";

const PASSWORD = "correct horse";
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const cookieOf = (response) => response.headers.get("set-cookie").split(";")[0];
const bearer = (token) => ({ authorization: `Bearer ${token}` });

async function open() {
  const rowtide = await openTestPlatform(postgres);
  onTestFinished(() => rowtide.platform.close());
  const setUp = async () =>
    rowtide.call("POST", "/session/setup", { token: await rowtide.platform.setupToken(), password: PASSWORD }, {});
  return {
    ...rowtide,
    setUp,
    signIn: (password, headers = {}) => rowtide.call("POST", "/session", { password }, headers),
  };
}

test("every operation but health and sign-in needs credentials, as the OpenAPI file says", async () => {
  const { ok, call, setUp } = await open();
  const cookie = cookieOf(await setUp());
  await call("DELETE", "/session", undefined, { cookie });
  const { token, tokenId } = await ok("POST", "/tokens", { name: "revoked" });
  await ok("DELETE", `/tokens/${tokenId}`);
  const unguarded = [];
  for (const [path, operations] of Object.entries((await ok("GET", "/openapi.json")).paths)) {
    for (const [name, { security }] of Object.entries(operations)) {
      const method = name.toUpperCase();
      if (security?.length === 0) unguarded.push(`${method} ${path}`);
      for (const headers of security?.length === 0 ? [] : [{}, bearer("wrong"), bearer(token), { cookie }]) {
        const { status } = await call(method, path.replace(/{.*?}/g, "1"), undefined, headers);
        expect(status, `${method} ${path}`).toBe(401);
      }
    }
  }
  expect(unguarded.filter((operation) => !/^GET \/health(\/live|\/ready)?$/.test(operation)).sort()).toEqual([
    "GET /session",
    "POST /applications/token",
    "POST /session",
    "POST /session/setup",
  ]);
  for (const path of ["/views", "/nothing", `${ORIGIN}/metrics`]) {
    expect((await call("GET", path, undefined, {})).status).toBe(401);
  }
});

test("the one-time link sets the password once, and a reset signs everyone out", async () => {
  const { platform, call, signIn, store } = await open();
  expect((await call("GET", "/session", undefined, {})).body).toEqual({ signedIn: false, setupRequired: true });
  expect((await signIn("")).body.code).toBe("SETUP_REQUIRED");
  const token = await platform.setupToken();
  const setUp = (token, password) => call("POST", "/session/setup", { token, password }, {});
  expect((await call("GET", "/sources", undefined, bearer(token))).status).toBe(401);
  expect((await setUp("wrong", PASSWORD)).status).toBe(401);
  expect((await setUp(token, "short")).body.errors[0].path).toEqual(["password"]);

  const cookie = cookieOf(await setUp(token, PASSWORD));
  expect((await call("GET", "/session", undefined, { cookie })).body).toEqual({ signedIn: true, setupRequired: false });
  expect((await setUp(token, "another password")).status).toBe(401);
  expect(await platform.setupToken()).toBeNull();
  const stored = JSON.stringify(await store.query("SELECT * FROM credential, installation"));
  for (const secret of [PASSWORD, cookie.split("=")[1]]) expect(stored).not.toContain(secret);

  const fresh = await platform.resetAdmin();
  expect((await call("GET", "/sources", undefined, { cookie })).status).toBe(401);
  expect((await setUp(fresh, "another password")).status).toBe(200);
  expect((await signIn(PASSWORD)).body.code).toBe("WRONG_PASSWORD");
});

test("the cookie is closed to scripts, secure behind https, named for its home, and ends at sign-out", async () => {
  const [one, other] = [await open(), await open()];
  const response = await one.setUp();
  expect(response.headers.get("set-cookie")).toMatch(/HttpOnly; SameSite=Strict$/);
  expect((await one.signIn(PASSWORD, { "x-forwarded-proto": "https" })).headers.get("set-cookie")).toContain("Secure");
  const cookie = cookieOf(response);
  expect(cookieOf(await other.setUp()).split("=")[0]).not.toBe(cookie.split("=")[0]);
  await one.call("DELETE", "/session", undefined, { cookie });
  expect((await one.call("GET", "/sources", undefined, { cookie })).status).toBe(401);
});

test("a cookie counts only on requests from Rowtide's own pages", async () => {
  const { call, setUp, signIn } = await open();
  const cookie = cookieOf(await setUp());
  const statusWith = async (headers) => (await call("POST", "/tokens", { name: "t" }, { cookie, ...headers })).status;
  expect(await statusWith({ origin: ORIGIN })).toBe(200);
  expect(await statusWith({ origin: "https://rowtide.example", "sec-fetch-site": "same-origin" })).toBe(200);
  expect(await statusWith({ origin: "http://localhost:3000" })).toBe(403);
  expect(await statusWith({ origin: "http://localhost:3000", "sec-fetch-site": "same-site" })).toBe(403);
  expect(await statusWith({ origin: "null" })).toBe(403);
  expect((await signIn(PASSWORD, { origin: "https://other.example" })).status).toBe(403);
});

test("guessing is bounded for each address and for all, and keeps out no browser that has signed in before", async () => {
  const { platform, setUp, store } = await open();
  const known = (await setUp()).headers.getSetCookie()[1].split(";")[0];
  async function statusFrom(peer, password, headers = {}) {
    const request = new Request(`${API}/session`, { method: "POST", headers, body: JSON.stringify({ password }) });
    return (await platform.fetch(request, peer)).status;
  }
  const setCount = (count, start) =>
    store.query(`UPDATE installation SET "signInAttempts" = ${count}, "signInWindow" = now() + interval '${start}'`);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());

  const guess = (_, n) => statusFrom(`2001:db8::${n + 1}`, "wrong", { "x-forwarded-for": `192.0.2.${n}` });
  const answers = await Promise.all(Array.from({ length: 12 }, guess));
  expect(answers.sort()).toEqual([...Array(10).fill(401), 429, 429]);
  expect(await statusFrom("127.0.0.1", PASSWORD, { "x-forwarded-for": "192.0.2.1, 2001:db8::ff" })).toBe(429);
  expect(await statusFrom("192.0.2.1", PASSWORD)).toBe(200);

  await setCount(100, "2 days");
  expect(await statusFrom("192.0.2.1", PASSWORD)).toBe(429);
  expect(await statusFrom("192.0.2.1", PASSWORD, { cookie: known.replace(/\..*/, `.${"0".repeat(64)}`) })).toBe(429);
  expect(await statusFrom("2001:db8::1", PASSWORD, { cookie: known })).toBe(200);

  await setCount(100, "-2 days");
  vi.advanceTimersByTime(60_000);
  expect(await statusFrom("2001:db8::1", PASSWORD)).toBe(200);
});

test("an API token is shown once and works until it is revoked", async () => {
  const { ok, call } = await open();
  const { token, tokenId } = await ok("POST", "/tokens", { name: "ci" });
  expect((await call("GET", "/tokens", undefined, bearer(token))).body.data).toEqual([
    { tokenId, name: "ci", createdAt: expect.any(String) },
  ]);
  await ok("DELETE", `/tokens/${tokenId}`);
  expect((await call("GET", "/tokens", undefined, bearer(token))).status).toBe(401);
});

test("client credentials give a bearer token that expires, at each URL that Airbyte's clients use", async () => {
  const { platform, ok, call, store } = await open();
  const { applicationId, clientId, clientSecret } = await platform.createApplication("Airflow");
  const credentials = { grant_type: "client_credentials", client_id: clientId, client_secret: clientSecret };
  const statusWith = async (token) => (await call("GET", "/workspaces", undefined, bearer(token))).status;
  const grant = async (url, body) => (await call("POST", url, body, {})).body;

  for (const base of [`${ORIGIN}/api/public/v1`, `${ORIGIN}/api/public/v1/`, `${ORIGIN}/api/public/`]) {
    for (const path of ["v1/applications/token", "applications/token", "/applications/token"]) {
      const granted = await grant(new URL(path, base).href, String(new URLSearchParams(credentials)));
      expect(granted).toMatchObject({ token_type: "Bearer", expires_in: 900 });
    }
  }
  expect(await statusWith(clientSecret)).toBe(401);
  expect((await grant("/applications/token", { ...credentials, client_id: "other" })).code).toBe("INVALID_CLIENT");

  const expired = (await grant("/applications/token", credentials)).access_token;
  await store.query(`UPDATE credential SET "expiresAt" = '2001-01-01' WHERE kind = 'access'`);
  expect(await statusWith(expired)).toBe(401);
  const revoked = (await grant("/applications/token", credentials)).access_token;
  expect(await statusWith(revoked)).toBe(200);
  await ok("DELETE", `/applications/${applicationId}`);
  expect(await statusWith(revoked)).toBe(401);
});

test("after ten wrong secrets a client waits for the minute to pass, and other clients do not", async () => {
  const { platform, call } = await open();
  const [guessed, other] = [await platform.createApplication("a"), await platform.createApplication("b")];
  const statusOf = async ({ clientId, clientSecret }) =>
    (await call("POST", "/applications/token", { client_id: clientId, client_secret: clientSecret }, {})).status;
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  for (let attempt = 1; attempt <= 11; attempt++) {
    const expected = attempt <= 10 ? 401 : 429;
    expect(await statusOf({ ...guessed, clientSecret: other.clientSecret })).toBe(expected);
    expect(await statusOf({ clientId: `unknown-${attempt}`, clientSecret: "x" })).toBe(expected);
  }
  expect([await statusOf(guessed), await statusOf(other)]).toEqual([429, 200]);
  vi.advanceTimersByTime(60_000);
  expect(await statusOf(guessed)).toBe(200);
});
