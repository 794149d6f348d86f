import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { freePort, temporaryFolder } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { serve } from "./index.ts";

const folder = temporaryFolder();
for (const [path, content] of Object.entries({
  "out/index.html": "home<script>boot()</script>",
  "out/sources.html": "sources",
  "out/sources/new.html": "new source",
  "out/404.html": "no such page",
  "out/_next/static/a1.js": "code",
  "outside.txt": "private",
})) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), content);
}
const options = {
  host: "127.0.0.1",
  port: await freePort(),
  staticRoot: join(folder, "out"),
  api: async (request) => new Response(`${request.method} ${new URL(request.url).pathname} ${await request.text()}`),
};
const server = await serve(options);
afterAll(() => server.close());

const get = (path, init) => fetch(`http://127.0.0.1:${options.port}${path}`, init);

test.each([
  ["/sources", 200, "sources"],
  ["/sources/?id=1", 200, "sources"],
  ["/sources/new", 200, "new source"],
  ["/missing", 404, "no such page"],
  ["/..%2foutside.txt", 404, "no such page"],
  ["/%E0%A4%A", 404, "no such page"],
])("%s answers %i", async (path, status, text) => {
  const response = await get(path);
  expect([response.status, await response.text()]).toEqual([status, text]);
});

test.each(["/api/public/v1/jobs", "/applications/token"])("%s goes to the API with its body", async (path) => {
  expect(await (await get(path, { method: "POST", body: "hello" })).text()).toBe(`POST ${path} hello`);
});

test("a page may run only its own inline scripts, and cannot be framed", async () => {
  const { headers } = await get("/");
  const hash = createHash("sha256").update("boot()").digest("base64");
  expect(headers.get("content-security-policy")).toContain(`script-src 'self' 'sha256-${hash}';`);
  expect(Object.fromEntries(headers)).toMatchObject({ "x-frame-options": "DENY", "x-content-type-options": "nosniff" });
});

test("pages are checked again on each visit, and hashed files are kept", async () => {
  const { headers } = await get("/");
  expect(headers.get("cache-control")).toBe("no-cache");
  expect((await get("/", { headers: { "If-None-Match": headers.get("etag") } })).status).toBe(304);
  expect((await get("/_next/static/a1.js")).headers.get("cache-control")).toContain("immutable");
});

test("a busy port is named", async () => {
  await expect(serve(options)).rejects.toMatchObject({ code: "PORT_IN_USE" });
});
